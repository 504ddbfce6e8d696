#include "neighbours/cpu/descriptors.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "gpudist/cpu/hamming.hpp"
#include "neighbours/cpu/partition.hpp"
#include "neighbours/cpu/training_set.hpp"

namespace gpudist::cpu {

void fold(const DescriptorSearch& search, Index first_row, std::span<TwoMeasured> nearest,
          const Options& options) {
  validate(search, std::ssize(nearest));
  // Half of the scratch memory is for packed training rows, and half for the tasks.
  Options halved = options;
  halved.scratch_bytes /= 2;
  const Index packed_bytes = std::max<Index>(TrainingSet::bytes_per_row(search.format), 1);
  const Index step = std::max<Index>(halved.scratch_bytes / packed_bytes, 1);
  for (Index start = 0; start < search.train.rows; start += step) {
    const DescriptorRows train =
        search.train.slice(start, std::min(step, search.train.rows - start));
    const TrainingSet set({search.format, search.query, train}, options);
    fold_in_parts(search.query, train, first_row + start, nearest, halved,
                  std::bind_front(&TrainingSet::search, &set));
  }
}

Timings solve(const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options) {
  return solve_by_folding(search, result, options);
}

double estimated_rate(const DescriptorFormat& format) {
  if (format.metric == Metric::hamming) return estimated_hamming_rate(format.columns);
  // Products a second by one hardware thread, in the order of InstructionSet.
  constexpr std::array kOfBytes{1.1e11, 5e10, 4e10, 3e9};
  constexpr std::array kOfFloats{3e10, 3e10, 2.5e10, 3e9};
  const auto set = static_cast<std::size_t>(best_instruction_set());
  return usable_cpus() * (is_float(format.type) ? kOfFloats : kOfBytes).at(set) /
         static_cast<double>(std::max<Index>(format.columns, 16));
}

}  // namespace gpudist::cpu
