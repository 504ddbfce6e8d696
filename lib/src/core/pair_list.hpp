#pragma once

#include <cstdint>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Two images or point sets, by their numbers; `a` has the queries. They may be the same.
struct ImagePair {
  std::int32_t a = 0;
  std::int32_t b = 0;
};

/// A sequence of pairs of images. Regular ones take memory for each image, not for each pair.
class PairList {
 public:
  /// (0, 1), (0, 2), ... (1, 2), ...
  static PairList all(std::int32_t images);
  /// (0, 0), (0, 1), ... (1, 1), (1, 2), ...
  static PairList triangle(std::int32_t images);
  /// Each of the first `queries` images with each of the others.
  static PairList across(std::int32_t queries, std::int32_t images);
  /// (0, 0), (1, 0), ... (0, 1), (1, 1), ...
  static PairList square(std::int32_t images);

  void add(ImagePair pair);

  Index size() const { return size_; }
  ImagePair operator[](Index position) const;
  bool operator==(const PairList& other) const;

  /// The images that are in some pair, ascending.
  std::vector<std::int32_t> images() const;
  /// The sum over the pairs of rows[a] * rows[b].
  double comparisons(const std::vector<Index>& rows) const { return comparisons(rows, size_); }
  /// The same over the pairs before the position `end`.
  double comparisons(const std::vector<Index>& rows, Index end) const;

  /// The positions that `shard` takes, balanced by their comparisons.
  Range share_of(Shard shard, const std::vector<Index>& rows) const;
  PairList slice(Range positions) const;

 private:
  struct Run {
    Index position;
    ImagePair first;
    ImagePair step;  ///< from one pair to the next: at most one of the two is 1
    std::int32_t count;

    ImagePair at(std::int32_t offset) const {
      return {first.a + offset * step.a, first.b + offset * step.b};
    }
  };

  void add_run(ImagePair first, ImagePair step, std::int32_t count);

  std::vector<Run> runs_;
  Index size_ = 0;
};

}  // namespace gpudist
