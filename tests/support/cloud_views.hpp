#pragma once

#include "gpudist/problems/overlap.hpp"
#include "reference/clouds.hpp"

namespace gpudist::test {

inline PointSets view(const Cloud& cloud, std::span<const Index> offsets = {}) {
  Spread spread = cloud.variance_columns == 1 ? Spread::isotropic : Spread::per_axis;
  if (cloud.variance_columns > cloud.dimensions) spread = Spread::full;
  return {cloud.dimensions,       cloud.size(), cloud.points.data(),
          cloud.variances.data(), spread,       offsets};
}

inline Pose pose_of(const Motion& motion) {
  Pose pose;
  for (int i = 0; i < 3; ++i) {
    pose.shift[i] = static_cast<double>(motion.shift[i]);
    for (int j = 0; j < 3; ++j) pose.rotation[i][j] = static_cast<double>(motion.rotation[i][j]);
  }
  return pose;
}

/// The naive reference's name for a formula.
inline std::string name_of(Formula formula) {
  constexpr std::array kNames{"plain", "fusion2d", "fusion3d", "gauss"};
  return kNames.at(static_cast<std::size_t>(formula));
}

}  // namespace gpudist::test
