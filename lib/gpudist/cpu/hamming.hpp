#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpudist/cpu/options.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cpu {

/// Writes each query's two nearest training rows to `result`.
Timings solve(const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options = {});

/// A guess at the comparisons a second, good to a factor of two, for choosing a back end.
double estimated_hamming_rate(Index row_bytes);

/// Searches training rows that arrive in blocks; stream/search.hpp describes the calls.
class HammingScanner {
 public:
  HammingScanner(Options options, Timings& timings);

  std::span<std::uint8_t> staging(Index bytes);
  void start(Index queries, Index row_bytes);
  void add_queries(BitRows block, Index first_row);
  void scan(BitRows block, Index first_row);
  void finish(std::span<TwoNearest> result);

 private:
  Options options_;
  Timings& timings_;
  std::vector<std::uint8_t> staging_;
  std::vector<std::uint8_t> queries_;
  std::vector<TwoNearest> nearest_;
};

}  // namespace gpudist::cpu
