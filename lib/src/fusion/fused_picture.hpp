#pragma once

#include "fusion/fusion.hpp"
#include "fusion/panel.hpp"

namespace gpudist {

/// "8-fold, resolution 7.5 nm", and the like.
std::string describe(const Structure& structure, const io::PointCollection& points);

/// The inliers of each class, seen along z, and in 3D along y and x too. `points` have been moved.
io::Picture picture_of(const io::PointCollection& points, const Fused& fused);

}  // namespace gpudist
