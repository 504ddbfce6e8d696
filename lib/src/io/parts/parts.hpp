#pragma once

#include <string>
#include <vector>

#include "io/parts/part.hpp"

namespace gpudist::io {

/// All parts of one job, in order; never empty.
using Parts = std::vector<Part>;

/// Takes them in any order. Throws InputError for a missing, repeated, foreign or changed part.
Parts open_parts(const std::vector<Source>& sources);

}  // namespace gpudist::io
