#pragma once

#include "gpudist/cpu/options.hpp"
#include "gpudist/problems/fusion.hpp"

namespace gpudist::cpu {

/// The options' `progress` counts pairs of sets.
Timings solve(const Registration& job, const AlignmentSink& sink, const Options& options = {});

/// The options' `progress` counts up to searches_in(job).
Timings solve(const Fusion& job, Fused& result, const Options& options = {});

/// Guesses at the seconds that a job takes on all CPUs, for choosing a back end.
double estimated_seconds(const Registration& job);
double estimated_seconds(const Fusion& job);

}  // namespace gpudist::cpu
