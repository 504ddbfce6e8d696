#pragma once

#include "gpudist/context.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// The training rows in the widest vector of the bit-sliced kernel.
inline constexpr Index kSlicedTileRows = 512;

/// Searches on the calling thread. `nearest` has an entry per query, and starts out empty.
using HammingKernel = void (*)(const HammingSearch& search, TwoNearest* nearest);

HammingKernel hamming_kernel(InstructionSet set);

}  // namespace gpudist::cpu
