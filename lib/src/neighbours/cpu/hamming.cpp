#include "gpudist/cpu/hamming.hpp"

#include <algorithm>

#include "neighbours/cpu/hamming_kernel.hpp"
#include "neighbours/cpu/partition.hpp"

namespace gpudist::cpu {

void fold(const HammingSearch& search, Index first_row, std::span<TwoNearest> nearest,
          const Options& options) {
  validate(search, std::ssize(nearest));
  const HammingKernel kernel = hamming_kernel(options.instruction_set);
  fold_in_parts(search.query, search.train, first_row, nearest, options,
                [&](BitRows queries, Index first, Index rows, std::span<TwoNearest> found) {
                  kernel({queries, search.train.slice(first, rows)}, found.data());
                });
}

Timings solve(const HammingSearch& search, std::span<TwoNearest> result, const Options& options) {
  return solve_by_folding(search, result, options);
}

double estimated_hamming_rate(Index row_bytes) {
  // Bytes compared a second by one hardware thread, in the order of InstructionSet.
  constexpr std::array kBytesPerSecond{9e10, 9e10, 6e10, 2e10};
  return usable_cpus() * kBytesPerSecond.at(static_cast<std::size_t>(best_instruction_set())) /
         static_cast<double>(std::max<Index>(row_bytes, 16));
}

}  // namespace gpudist::cpu
