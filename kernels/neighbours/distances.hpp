#pragma once

#include "gpudist/context.hpp"
#include "kernels/runtime/compiler.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cuda {

// The rows and the results are in device memory. A metric that is not a common one is compiled on
// first use; if that fails, these throw CompileError and change nothing.

Timings solve(Context& context, const PairwiseBlock& problem, const Options& options = {});
Timings solve(Context& context, const KnnBlock& problem, const Options& options = {});

}  // namespace gpudist::cuda
