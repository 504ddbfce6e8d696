#pragma once

#include <vector>

#include "neighbours/cpu/coding.hpp"

namespace gpudist::cpu {

/// Coded training rows, in *panels* of `height` rows. A panel holds its rows' starts, then their
/// slacks, then their first words, their second words and so on, so that a lane is a row.
class Panels {
 public:
  /// Packs `search.train` on all threads.
  Panels(const DescriptorSearch& search, Index height, const Options& options);

  static Index most_bytes_per_row(const DescriptorFormat& format) {
    return (format.columns + kTerms) * kBytesOf<Word>;
  }

  const Coding& coding() const { return coding_; }
  const Word* starts(Index panel) const { return &words_[first_word_ + panel * panel_words_]; }
  const Word* slacks(Index panel) const { return starts(panel) + height_; }
  const Word* operands(Index panel) const { return starts(panel) + kTerms * height_; }

 private:
  static constexpr Index kTerms = 2;

  Coding coding_;
  Index height_;
  Index panel_words_;
  std::vector<Word> words_;
  Index first_word_ = 0;  ///< at the start of a cache line
};

/// Some queries against the rows from `first_row` to `end_row` - 1 of the panels.
struct ProductScan {
  const Panels& panels;
  DescriptorRows queries;
  Index first_row = 0;
  Index end_row = 0;
  /// Called once for each row that may be among a query's best two.
  std::function<void(Index query, Index row)> evaluate;
};

struct ProductKernel {
  Index panel_height = 0;
  void (*scan)(const ProductScan&) = nullptr;  ///< runs on the calling thread
};

ProductKernel product_kernel(InstructionSet set);

}  // namespace gpudist::cpu
