#pragma once

// The pairwise problems that have a faster way than the tile engine. Each call queues a problem
// whose arrays are all on the device.

#include "kernels/runtime/context_state.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cuda::distances {

/// For a plan with a ratio of bits.
void store_bit_ratios(const PairwiseBlock& problem, const Stream& stream);

/// Whether store_products() is within the stated error, and the fastest way.
bool suits_products(const Device& device, const PairwiseBlock& problem);
/// Takes the memory that it needs.
void reserve_products(Context::State& context, const PairwiseBlock& problem, Index scratch_bytes);
void store_products(Context::State& context, const PairwiseBlock& problem, Index scratch_bytes);

}  // namespace gpudist::cuda::distances
