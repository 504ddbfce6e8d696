#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "neighbours/cpu/scanner.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// Writes each query's two nearest training rows to `result`.
Timings solve(const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options = {});

/// A guess at the comparisons a second, good to a factor of two, for choosing a back end.
double estimated_hamming_rate(Index row_bytes);

/// Merges the neighbours among `search.train`, whose rows are numbered from `first_row`, into
/// `nearest`.
void fold(const HammingSearch& search, Index first_row, std::span<TwoNearest> nearest,
          const Options& options);

using HammingScanner = Scanner<HammingSearch, TwoNearest>;

}  // namespace gpudist::cpu
