#pragma once

#include "core/uninitialised.hpp"
#include "neighbours/cpu/product_kernel.hpp"

namespace gpudist::cpu {

/// Coded training rows, in the panels that a ProductKernel takes.
class Panels {
 public:
  /// Packs on all threads. `chosen`, unless empty, lists the only rows to take.
  Panels(const Ranking& ranking, Code code, DescriptorRows train, std::span<const Index> chosen,
         const Options& options);

  static Index most_bytes_per_row(const DescriptorFormat& format) {
    return (format.metric == Metric::hamming ? format.columns : 4 * format.columns) + 12;
  }

  const Coding& coding() const { return frame_.coding(); }
  /// Of one coded row.
  Index words() const { return words_; }
  const Word* panel(Index index) const { return first_ + index * height_ * (1 + words_); }
  /// Infinite for a loose row.
  float slack(Index position) const { return slacks_[position]; }

 private:
  Frame frame_;
  Index height_;
  Index words_;
  Uninitialised<Word> memory_;
  Word* first_ = nullptr;  ///< at the start of a cache line
  Uninitialised<float> slacks_;
};

}  // namespace gpudist::cpu
