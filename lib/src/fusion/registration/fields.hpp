#pragma once

#include <optional>

#include "fusion/registration/sketch.hpp"

namespace gpudist::registration {

/// For two wide fields, the pose of b under which most of their sites coincide. Empty for others.
std::optional<Motion> pose_of_fields(const Sketch& a, const Sketch& b, int dimensions,
                                     double effort);

}  // namespace gpudist::registration
