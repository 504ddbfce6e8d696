#pragma once

// What pick and fuse write alike.

#include "io/picture.hpp"
#include "overlap/point_input.hpp"

namespace gpudist {

/// The datasets of the plain layout, which refer to `points`.
std::vector<Array> collection_datasets(const io::PointCollection& points);

}  // namespace gpudist
