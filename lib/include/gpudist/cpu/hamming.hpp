#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// Writes each query's two nearest training rows to `result`.
Timings solve(const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options = {});

}  // namespace gpudist::cpu
