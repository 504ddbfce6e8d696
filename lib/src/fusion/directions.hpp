#pragma once

#include <numbers>
#include <vector>

#include "fusion/motion.hpp"

namespace gpudist::fusion {

inline constexpr double kFullTurn = 2 * std::numbers::pi;

/// The shortest rotation that takes a unit vector to z.
inline Motion turning_to_z(const Motion::Vector& axis) {
  if (axis[2] < -1 + 1e-12) return {{0, 1, 0, 0}};
  return Motion{{1 + axis[2], axis[1], -axis[0], 0}}.normalised();
}

/// Spread evenly over the upper half of a sphere, z first.
inline std::vector<Motion::Vector> half_sphere(int count) {
  constexpr double kGoldenAngle = kFullTurn / (1 + std::numbers::phi);
  std::vector<Motion::Vector> directions;
  for (int i = 0; i < count; ++i) {
    const double height = 1 - static_cast<double>(i) / count;
    const double across = std::sqrt(1 - height * height);
    directions.push_back(
        {across * std::cos(kGoldenAngle * i), across * std::sin(kGoldenAngle * i), height});
  }
  return directions;
}

}  // namespace gpudist::fusion
