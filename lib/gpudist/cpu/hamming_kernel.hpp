#pragma once

#include "gpudist/cpu/options.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// The training rows in the widest vector of the bit-sliced kernel.
inline constexpr Index kSlicedTileRows = 512;

/// Searches on the calling thread. `nearest` has an entry per query, and starts out empty.
using HammingKernel = void (*)(const HammingSearch& search, TwoNearest* nearest);

HammingKernel hamming_kernel(InstructionSet set);

/// An upper bound on what the kernel and its caller hold for each query.
constexpr Index scratch_bytes_per_query(Index row_bytes) { return 8 * row_bytes + 128; }

}  // namespace gpudist::cpu
