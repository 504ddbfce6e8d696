#pragma once

#include "fusion/fusion.hpp"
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

}  // namespace gpudist::cpu
