#pragma once

#include "fusion/fusion.hpp"
#include "gpudist/context.hpp"

namespace gpudist::cuda {

// The points are in host memory. The host sketches them and picks among the peaks that the GPU
// finds, on the options' threads.

/// The options' `progress` counts pairs of sets.
Timings solve(Context& context, const Registration& job, const AlignmentSink& sink,
              const Options& options = {});

/// The options' `progress` counts up to searches_in(job).
Timings solve(Context& context, const Fusion& job, Fused& result, const Options& options = {});

}  // namespace gpudist::cuda
