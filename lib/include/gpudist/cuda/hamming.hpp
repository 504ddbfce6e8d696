#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cuda {

/// Writes each query's two nearest training rows to `result`. Each of the three arrays may be in
/// host or in device memory; together they must fit on the device.
Timings solve(Context& context, const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options = {});

}  // namespace gpudist::cuda
