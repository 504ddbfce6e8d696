#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "neighbours/cpu/scanner.hpp"
#include "metrics/descriptors.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// Writes each query's two nearest training rows, and their measures, to `result`.
Timings solve(const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options = {});

/// A guess at the comparisons a second, good to a factor of two, for choosing a back end.
double estimated_rate(const DescriptorFormat& format);

/// Merges the neighbours among `search.train`, whose rows are numbered from `first_row`, into
/// `nearest`.
void fold(const DescriptorSearch& search, Index first_row, std::span<TwoMeasured> nearest,
          const Options& options);

/// Made as `DescriptorScanner(options, timings, {format})`.
using DescriptorScanner = Scanner<DescriptorSearch, TwoMeasured>;

}  // namespace gpudist::cpu
