#pragma once

#include <array>
#include <span>

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// A rigid motion p -> R p + t. In 2D it leaves the third axis alone.
struct Pose {
  using Vector = std::array<double, 3>;
  using Rotation = std::array<Vector, 3>;

  Rotation rotation{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Vector shift{};

  /// Reads `angle, tx, ty` (radians, counter-clockwise) or `qw, qx, qy, qz, tx, ty, tz`, whose
  /// quaternion is normalised. Throws InputError for other lengths, a zero quaternion and NaN.
  static Pose from_row(std::span<const double> row);

  /// This motion as seen from a set that `frame` has moved.
  Pose relative_to(const Pose& frame) const;
};

/// The length of a pose's row, and of its gradient: the rotation first, then the shift.
constexpr int pose_columns(int dimensions) { return dimensions == 2 ? 3 : 7; }
GPUDIST_HOST_DEVICE constexpr int gradient_columns(int dimensions) {
  return dimensions == 2 ? 3 : 6;
}

}  // namespace gpudist
