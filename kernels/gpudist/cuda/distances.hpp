#pragma once

#include "gpudist/cuda/compiler.hpp"
#include "gpudist/cuda/context.hpp"
#include "gpudist/cuda/options.hpp"
#include "gpudist/problems/distances.hpp"

namespace gpudist::cuda {

// The rows and the results may each be in host or in device memory; together they must fit on the
// device. A metric that is not a common one is compiled on first use; if that fails, these throw
// CompileError and change nothing.

Timings solve(Context& context, const Pairwise& problem, const Options& options = {});
Timings solve(Context& context, const Knn& problem, const Options& options = {});

}  // namespace gpudist::cuda
