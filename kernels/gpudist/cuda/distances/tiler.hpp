#pragma once

#include "gpudist/cuda/context_state.hpp"
#include "gpudist/cuda/distances/tile_kernel.hpp"

namespace gpudist::cuda::distances {

/// The precompiled kernel for a plan, or else a generated one, which the context then keeps.
TileKernel load_kernel(Context::State& context, const metrics::Plan& plan, Variant variant);

// Each queues a problem whose arrays are all on the device, with the kernel of its variant.

void store_tiles(Context::State& context, const Pairwise& problem, const TileKernel& kernel,
                 Index scratch_bytes);
void search_tiles(Context::State& context, const Knn& problem, const TileKernel& kernel,
                  Index scratch_bytes);

}  // namespace gpudist::cuda::distances
