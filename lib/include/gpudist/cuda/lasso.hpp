#pragma once

#include "gpudist/context.hpp"
#include "gpudist/problems/lasso.hpp"

namespace gpudist::cuda {

/// Each array may be in host or in device memory. Throws InputError, before any matrix is written,
/// if a weight is NaN or infinite.
Timings solve(Context& context, const GroupLasso& problem, LassoInput input,
              const LassoResult& result);

/// The same for a matrix that arrives in tiles, where the caller checks the penalty.
Timings solve(Context& context, const GroupLasso& problem, const LassoTiles& tiles,
              const LassoResult& result, const Options& options = {});

/// Queues the work on `stream`, a cudaStream_t, and returns without waiting for it. Every array
/// must be in device memory. A weight that is NaN or infinite makes the penalty so.
///
/// Calls share the context's scratch memory, so streams that run at once need a context each. Only
/// a call that needs more of it than any before waits for the GPU.
void enqueue(Context& context, const GroupLasso& problem, LassoInput input,
             const LassoResult& result, void* stream);

}  // namespace gpudist::cuda
