#pragma once

#include "gpudist/context.hpp"
#include "gpudist/problems/lasso.hpp"

namespace gpudist::cpu {

/// Throws InputError, before any matrix is written, if a weight is NaN or infinite.
Timings solve(const GroupLasso& problem, LassoInput input, const LassoResult& result,
              const Options& options = {});

/// The same for a matrix that arrives in tiles, where the caller checks the penalty.
Timings solve(const GroupLasso& problem, const LassoTiles& tiles, const LassoResult& result,
              const Options& options = {});

}  // namespace gpudist::cpu
