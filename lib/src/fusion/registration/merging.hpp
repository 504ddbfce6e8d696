#pragma once

#include "fusion/registration/sketch.hpp"

namespace gpudist::registration {

/// Each cluster in turn joins the nearest leader within `reach`, or becomes a leader. A difference
/// in width counts as distance, so vague points do not blur sharp ones. Takes linear time.
std::vector<Cluster> merged(const std::vector<Cluster>& clusters, double reach, int dimensions);

}  // namespace gpudist::registration
