#pragma once

#include "gpudist/problems/hamming.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda::hamming {

/// The kernel that the options force, or else the fastest. Empty where that is the general scan of
/// rows of any width. Throws if a forced one cannot run.
std::optional<Kernel> choose_kernel(const Device& device, const Options& options,
                                    const HammingSearch& search);

/// Queues a search whose arrays are all on the device, and the merging of its neighbours, numbered
/// from `first_row`, into `nearest`.
void fold(Context::State& context, const HammingSearch& search, Index first_row,
          TwoNearest* nearest, Kernel kernel, Index scratch_bytes);

}  // namespace gpudist::cuda::hamming
