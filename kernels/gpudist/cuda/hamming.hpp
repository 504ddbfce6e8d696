#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "gpudist/cuda/context.hpp"
#include "gpudist/cuda/options.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist::cuda {

/// Writes each query's two nearest training rows to `result`. Each of the three arrays may be in
/// host or in device memory; together they must fit on the device.
Timings solve(Context& context, const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options = {});

/// Whether this GPU can run `kernel` on descriptors of this width.
bool is_supported(Context& context, Kernel kernel, Index row_bytes);

/// A guess at the comparisons a second, made before any GPU is opened, so for a modest one.
constexpr double estimated_hamming_rate(Index row_bytes) {
  return 6e13 / static_cast<double>(round_up(row_bytes, 32));
}

/// Searches training rows that arrive in blocks; stream/search.hpp describes the calls.
class HammingScanner {
 public:
  using Nearest = TwoNearest;

  HammingScanner(Context& context, Options options, Timings& timings);

  std::span<std::uint8_t> staging(Index bytes);
  void start(Index queries, Index row_bytes);
  void add_queries(BitRows block, Index first_row);
  void scan(BitRows block, Index first_row);
  void finish(std::span<TwoNearest> result);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpudist::cuda
