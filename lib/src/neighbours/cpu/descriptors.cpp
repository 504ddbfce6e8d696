#include "neighbours/cpu/descriptors.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "core/stopwatch.hpp"
#include "gpudist/cpu/hamming.hpp"
#include "neighbours/cpu/partition.hpp"
#include "neighbours/cpu/training_set.hpp"

namespace gpudist::cpu {
namespace {

void fold(const HammingSearch& search, Index first_row, std::span<TwoNearest> nearest,
          const Options& options) {
  const HammingKernel kernel = hamming_kernel(options.instruction_set);
  fold_in_parts(search.query, search.train, first_row, nearest, options,
                [&](BitRows queries, Index first, Index rows, std::span<TwoNearest> found) {
                  kernel({queries, search.train.slice(first, rows)}, found.data());
                });
}

void fold(const DescriptorSearch& search, Index first_row, std::span<TwoMeasured> nearest,
          const Options& options) {
  // Half of the scratch memory is for packed training rows, and half for the tasks.
  Options halved = options;
  halved.scratch_bytes /= 2;
  const Index packed_bytes = std::max<Index>(TrainingSet::bytes_per_row(search.format), 1);
  const Index step = std::max<Index>(halved.scratch_bytes / packed_bytes, 1);
  for (Index start = 0; start < search.train.rows; start += step) {
    const DescriptorRows train =
        search.train.slice(start, std::min(step, search.train.rows - start));
    const TrainingSet set(DescriptorSearch{search.format, search.query, train}, options);
    fold_in_parts(search.query, train, first_row + start, nearest, halved,
                  std::bind_front(&TrainingSet::search_two, &set));
  }
}

template <class Search, class Nearest>
Timings run(const Search& search, std::optional<Merged> merged, std::span<Nearest> result,
            const Options& options) {
  validate(options);
  validate(search, std::ssize(result));
  const Stopwatch stopwatch;
  if (!merged) std::ranges::fill(result, Nearest{});
  fold(search, merged.value_or(Merged{}).first_row, result, options);
  Timings timings;
  describe(options, timings);
  timings.compute = timings.total = stopwatch.seconds();
  return timings;
}

}  // namespace

Timings solve(const HammingSearch& search, std::span<TwoNearest> result, const Options& options) {
  return run(search, {}, result, options);
}

Timings solve(const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options) {
  return run(search, {}, result, options);
}

Timings solve(const HammingSearch& search, Merged merged, std::span<TwoNearest> result,
              const Options& options) {
  return run(search, merged, result, options);
}

Timings solve(const DescriptorSearch& search, Merged merged, std::span<TwoMeasured> result,
              const Options& options) {
  return run(search, merged, result, options);
}

double estimated_rate(const DescriptorFormat& format) {
  // Columns a second on one hardware thread, in the order of InstructionSet.
  constexpr std::array kOfBits{9e10, 9e10, 6e10, 2e10};
  constexpr std::array kOfBytes{1.1e11, 5e10, 4e10, 3e9};
  constexpr std::array kOfFloats{1e11, 4e10, 3.5e10, 3e9};
  const auto set = static_cast<std::size_t>(best_instruction_set());
  return usable_cpus() *
         (format.metric == Metric::hamming ? kOfBits
          : is_float(format.type)          ? kOfFloats
                                           : kOfBytes)
             .at(set) /
         static_cast<double>(std::max<Index>(format.columns, 16));
}

}  // namespace gpudist::cpu
