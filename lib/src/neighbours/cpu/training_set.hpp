#pragma once

#include <optional>
#include <span>

#include "gpudist/problems/hamming.hpp"
#include "metrics/descriptors.hpp"
#include "neighbours/cpu/panels.hpp"

namespace gpudist::cpu {

/// Training rows made ready, once, for any number of searches among any range of them.
class TrainingSet {
 public:
  /// Refers to `search.train`, which must outlive it. Queries must be rows of `search.query`.
  TrainingSet(const DescriptorSearch& search, const Options& options);

  /// An upper bound on the memory that it takes for each training row.
  static Index bytes_per_row(const DescriptorFormat& format);

  /// Searches `rows` rows from `first_row` on, which it numbers from 0, on the calling thread.
  void search(DescriptorRows queries, Index first_row, Index rows,
              std::span<TwoMeasured> nearest) const;

 private:
  DescriptorFormat format_;
  DescriptorRows train_;
  InstructionSet instruction_set_;
  std::optional<Panels> panels_;  ///< empty for bits, and where packing would not pay
};

}  // namespace gpudist::cpu
