#pragma once

#include "kernels/neighbours/distances/tile_kernel.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda::distances {

/// The precompiled kernel for a plan, or else a generated one, which the context then keeps.
TileKernel load_kernel(Context::State& context, const metrics::Plan& plan, Variant variant);

// Each queues a problem whose arrays are all on the device, with the kernel of its variant.

void store_tiles(Context::State& context, const PairwiseBlock& problem, const TileKernel& kernel,
                 Index scratch_bytes);
void search_tiles(Context::State& context, const KnnBlock& problem, const TileKernel& kernel,
                  Index scratch_bytes);

}  // namespace gpudist::cuda::distances
