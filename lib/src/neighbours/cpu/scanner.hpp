#pragma once

// The ways to run any search for two neighbours, given its overload of `fold`.

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gpudist/core/types.hpp"
#include "gpudist/context.hpp"

namespace gpudist::cpu {

template <class Search, class Nearest>
Timings solve_by_folding(const Search& search, std::span<Nearest> result, const Options& options) {
  validate(options);
  const Stopwatch stopwatch;
  std::ranges::fill(result, Nearest{});
  fold(search, 0, result, options);
  Timings timings;
  describe(options, timings);
  timings.compute = timings.total = stopwatch.seconds();
  return timings;
}

/// Searches training rows that arrive in blocks; stream/search.hpp describes the calls.
template <class Search, class Result>
class Scanner {
 public:
  using Nearest = Result;

  /// `search` holds whatever describes a search besides its rows.
  Scanner(Options options, Timings& timings, const Search& search = {})
      : options_(std::move(options)), timings_(timings), search_(search) {
    validate(options_);
    describe(options_, timings_);
  }

  std::span<std::uint8_t> staging(Index bytes) {
    const PhaseTimer timer(timings_.setup);
    if (std::ssize(staging_) < bytes) staging_ = std::vector<std::uint8_t>(bytes);
    return staging_;
  }

  void start(Index queries, Index row_bytes) {
    const PhaseTimer timer(timings_.setup);
    queries_.resize(queries * row_bytes);
    nearest_.assign(queries, Nearest{});
    search_.query = {queries_.data(), queries, row_bytes};
  }

  void add_queries(MatrixView<const std::uint8_t> block, Index first_row) {
    const PhaseTimer timer(timings_.compute);
    std::copy_n(block.data, block.size(), queries_.data() + first_row * block.columns);
  }

  void scan(MatrixView<const std::uint8_t> block, Index first_row) {
    const PhaseTimer timer(timings_.compute);
    search_.train = block;
    fold(search_, first_row, std::span(nearest_), options_);
  }

  void finish(std::span<Nearest> result) {
    const PhaseTimer timer(timings_.compute);
    std::ranges::copy(nearest_, result.begin());
  }

 private:
  Options options_;
  Timings& timings_;
  Search search_;
  std::vector<std::uint8_t> staging_;
  std::vector<std::uint8_t> queries_;
  std::vector<Nearest> nearest_;
};

}  // namespace gpudist::cpu
