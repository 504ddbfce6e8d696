#pragma once

#include "fusion/motion.hpp"
#include "io/points/point_collection.hpp"

namespace gpudist {

/// Turning tilts the uncertainties that are not isotropic, so those become full covariances.
void move_sets(io::PointCollection& points, std::span<const Motion> poses);

}  // namespace gpudist
