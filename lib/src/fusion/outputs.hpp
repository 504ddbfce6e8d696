#pragma once

// What pick and fuse write alike.

#include "io/picture.hpp"
#include "overlap/point_input.hpp"

namespace gpudist {

/// Refuses a name that `run` must not replace, before the work. Empty without a name.
std::optional<io::OutputFile> open_image(Run& run, const std::optional<std::string>& name);

/// The datasets of the plain layout, which refer to `points`.
std::vector<Array> collection_datasets(const io::PointCollection& points);

}  // namespace gpudist
