#pragma once

#include "gpudist/problems/registration/sketch.hpp"

namespace gpudist::registration {

/// Each clump in turn joins the nearest leader within `reach`, or becomes a leader. A difference in
/// width counts as distance, so vague points do not blur sharp ones. Takes linear time.
std::vector<Clump> merged(const std::vector<Clump>& clumps, double reach, int dimensions);

}  // namespace gpudist::registration
