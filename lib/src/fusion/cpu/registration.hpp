#pragma once

#include "fusion/fusion.hpp"
#include "fusion/registration/search.hpp"
#include "gpudist/context.hpp"
#include "runtime/estimate.hpp"

namespace gpudist::cpu {

/// The options' `progress` counts pairs of sets.
Timings solve(const Registration& job, const AlignmentSink& sink, const Options& options = {});

/// The options' `progress` counts up to searches_in(job).
Timings solve(const Fusion& job, Fused& result, const Options& options = {});

/// Guesses for choosing a back end.
Estimate estimate(const Registration& job);
Estimate estimate(const Fusion& job);

/// Runs the trial at `index` of a batch, on the calling thread.
using SearchKernel = void (*)(const registration::Batch& batch, Index index,
                              registration::Trial& trial);

SearchKernel search_kernel(InstructionSet set, int dimensions);

}  // namespace gpudist::cpu
