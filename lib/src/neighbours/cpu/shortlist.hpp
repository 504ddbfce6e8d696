#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "gpudist/core/types.hpp"

namespace gpudist::cpu {

/// One query's rows that their scores cannot exclude from its best two. Most are excluded by later
/// rows, so they wait here until there is no room, or the scan ends.
template <class Score>
class Shortlist {
 public:
  explicit Shortlist(Score slack) : slack_(slack) {}

  /// Two rows are closer than this, so a row that scores no higher is excluded.
  Score bar() const { return second_; }

  /// Takes a row that scores above the bar. `evaluate(row)` must settle a row directly.
  template <class Evaluate>
  void add(Index row, Score score, Score row_slack, const Evaluate& evaluate) {
    const Score at_least = score - (row_slack + slack_);
    second_ = std::max(second_, std::min(best_, at_least));
    best_ = std::max(best_, at_least);
    rows_[size_] = row;
    scores_[size_] = score;
    if (++size_ < kCapacity) return;
    drop_excluded();
    if (size_ > kCapacity / 2) settle(evaluate);
  }

  template <class Evaluate>
  void settle(const Evaluate& evaluate) {
    drop_excluded();
    for (int i = 0; i < size_; ++i) evaluate(rows_[i]);
    size_ = 0;
  }

 private:
  static constexpr int kCapacity = 12;

  void drop_excluded() {
    int kept = 0;
    for (int i = 0; i < size_; ++i) {
      rows_[kept] = rows_[i];
      scores_[kept] = scores_[i];
      kept += scores_[i] > second_ ? 1 : 0;
    }
    size_ = kept;
  }

  Score slack_;
  Score best_ = std::numeric_limits<Score>::lowest();
  Score second_ = std::numeric_limits<Score>::lowest();
  int size_ = 0;
  std::array<Score, kCapacity> scores_{};
  std::array<Index, kCapacity> rows_{};
};

}  // namespace gpudist::cpu
