#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/hamming.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cpu {

/// Writes each query's two nearest training rows, and their measures, to `result`.
Timings solve(const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options = {});

Timings solve(const HammingSearch& search, Merged merged, std::span<TwoNearest> result,
              const Options& options);
Timings solve(const DescriptorSearch& search, Merged merged, std::span<TwoMeasured> result,
              const Options& options);

/// A guess at the comparisons a second, good to a factor of two, for choosing a back end.
double estimated_rate(const DescriptorFormat& format);

/// The training rows in the widest vector of the bit-sliced kernel.
inline constexpr Index kSlicedTileRows = 512;

/// Searches on the calling thread. `nearest` has an entry per query, and starts out empty.
using HammingKernel = void (*)(const HammingSearch& search, TwoNearest* nearest);

HammingKernel hamming_kernel(InstructionSet set);

}  // namespace gpudist::cpu
