#pragma once

#include <optional>
#include <span>

#include "gpudist/problems/hamming.hpp"
#include "neighbours/cpu/panels.hpp"

namespace gpudist::cpu {

/// Training rows made ready, once, for any number of searches among any range of them.
class TrainingSet {
 public:
  /// Packs `search.train`, which must outlive it, in the code that suits such a search. `chosen`,
  /// unless empty, lists the only rows to take. The search's lists stay as they are.
  TrainingSet(const RankedSearch& search, std::vector<Index> chosen, const Options& options);
  /// For two neighbours.
  TrainingSet(const DescriptorSearch& search, const Options& options);

  /// An upper bound on the memory that it takes for each training row.
  static Index bytes_per_row(const DescriptorFormat& format);

  /// Rows have *positions* among those that were taken.
  Index positions() const { return chosen_.empty() ? train_.rows : std::ssize(chosen_); }
  Index row_at(Index position) const { return chosen_.empty() ? position : chosen_[position]; }

  /// Merges some positions into the queries' lists, on the calling thread, with the training rows
  /// numbered from `first_train`. Returns how many rows it measured beyond k for each query.
  Index search(DescriptorRows queries, Range positions, Index first_train,
               MatrixView<Neighbour> nearest) const;

  /// The same for two neighbours among `rows` rows from `first_row` on, which it numbers from 0.
  void search_two(DescriptorRows queries, Index first_row, Index rows,
                  std::span<TwoMeasured> nearest) const;

 private:
  class Group;

  void pack(const RankedSearch& search, const Options& options);
  double distance(const std::uint8_t* query, Index row) const;

  Ranking ranking_;
  DescriptorRows train_;
  std::vector<Index> chosen_;
  InstructionSet instruction_set_;
  ProductKernel kernel_;
  Index thread_bytes_;
  std::optional<Panels> panels_;  ///< empty where packing would not pay
};

}  // namespace gpudist::cpu
