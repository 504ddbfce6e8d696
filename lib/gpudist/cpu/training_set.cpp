#include "gpudist/cpu/training_set.hpp"

#include <algorithm>
#include <vector>

#include "gpudist/cpu/hamming_kernel.hpp"
#include "gpudist/problems/measure.hpp"

namespace gpudist::cpu {

TrainingSet::TrainingSet(const DescriptorSearch& search, const Options& options)
    : format_(search.format), train_(search.train), instruction_set_(options.instruction_set) {}

Index TrainingSet::bytes_per_row(const DescriptorFormat& /*format*/) { return 0; }

void TrainingSet::search(DescriptorRows queries, Index first_row, Index rows,
                         std::span<TwoMeasured> nearest) const {
  std::ranges::fill(nearest, TwoMeasured{});
  if (format_.metric == Metric::hamming) {
    std::vector<TwoNearest> found(queries.rows);
    hamming_kernel(instruction_set_)({queries, train_.slice(first_row, rows)}, found.data());
    for (Index q = 0; q < queries.rows; ++q) {
      std::ranges::copy(found[q].index, nearest[q].index);
      std::ranges::copy(found[q].distance, nearest[q].distance);
    }
    return;
  }
  with_element_type(format_.type, [&]<class T>(T) {
    for (Index q = 0; q < queries.rows; ++q) {
      for (Index t = 0; t < rows; ++t) {
        nearest[q].offer(
            t, measure(format_.metric, reinterpret_cast<const T*>(queries.row(q)),
                       reinterpret_cast<const T*>(train_.row(first_row + t)), format_.columns));
      }
    }
  });
}

}  // namespace gpudist::cpu
