#pragma once

#include "fusion/registration/search.hpp"
#include "gpudist/context.hpp"

namespace gpudist::cpu {

/// Runs the trial at `index` of a batch, on the calling thread.
using SearchKernel = void (*)(const registration::Batch& batch, Index index,
                              registration::Trial& trial);

SearchKernel search_kernel(InstructionSet set, int dimensions);

}  // namespace gpudist::cpu
