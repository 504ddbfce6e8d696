#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/parts/part_rows.hpp"
#include "job/run.hpp"
#include "neighbours/match_layout.hpp"

namespace gpudist::app {

/// The checked parts of one job, and the run that joins them.
struct Merge {
  const io::Parts& parts;
  Job& job;
  io::PartReading reading;
  Index memory_limit = 0;
  MatchLayout layout = MatchLayout::plain;  ///< for featmatch
  bool all = false;                         ///< for match2nn

  /// Adds the CSV rows of the item in row `row` of the block.
  using Printer = std::function<void(const io::PartBlock& block, Index row, io::CsvWriter& csv)>;

  /// For a result whose datasets all have a row for each item: in HDF5 the parts' rows follow each
  /// other, and in CSV `print` gets each item in turn.
  void stack(const std::vector<std::string>& header, const Printer& print) const;
};

/// Prints an item as one row: its values in each of these datasets.
Merge::Printer print_datasets(std::vector<std::string> names);

// Each opens the job's output and writes the datasets, or the CSV, of the unsharded job. They are
// defined beside the writers that they must agree with.
void merge_match2nn(const Merge& merge);
void merge_featmatch(const Merge& merge);
void merge_expdist(const Merge& merge);
void merge_register(const Merge& merge);
void merge_pairwise(const Merge& merge);
void merge_knn(const Merge& merge);

}  // namespace gpudist::app
