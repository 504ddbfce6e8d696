#pragma once

#include "gpudist/problems/hamming.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda::hamming {

bool can_run(const Device& device, Kernel kernel, Index row_bytes);

/// The kernel that the options force, or else the fastest. Throws if a forced one cannot run.
Kernel choose_kernel(const Device& device, const Options& options, Index queries, Index row_bytes);

/// Queues a search whose arrays are all on the device, and the merging of its neighbours, numbered
/// from `first_row`, into `nearest`.
void fold(Context::State& context, const HammingSearch& search, Index first_row,
          TwoNearest* nearest, Kernel kernel, Index scratch_bytes);

}  // namespace gpudist::cuda::hamming
