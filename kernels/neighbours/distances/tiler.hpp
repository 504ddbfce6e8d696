#pragma once

#include <algorithm>

#include "kernels/neighbours/distances/tile_kernel.hpp"
#include "kernels/runtime/context_state.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cuda::distances {

/// The precompiled kernel for a plan, or else a generated one, which the context then keeps.
TileKernel load_kernel(Context::State& context, const metrics::Plan& plan, Variant variant);

// Each queues a problem whose arrays are all on the device, with the kernel of its variant.

void store_tiles(Context::State& context, const PairwiseBlock& problem, const TileKernel& kernel,
                 Index scratch_bytes);
void search_tiles(Context::State& context, const KnnBlock& problem, const TileKernel& kernel,
                  Index scratch_bytes);

/// Calls `use(chunk, first_row)` for consecutive chunks of at most `chunk_rows` rows.
template <class Use>
void for_each_chunk(PreparedRows rows, Index chunk_rows, Use use) {
  for (Index first = 0; first < rows.rows; first += chunk_rows) {
    use(rows.slice(first, std::min(chunk_rows, rows.rows - first)), first);
  }
}

}  // namespace gpudist::cuda::distances
