#pragma once

#include <functional>

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// Consecutive items of a job: queries, pairs or poses.
struct Range {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
};

/// Part `index`, from 0, of a job that is cut into `count`. The parts are consecutive ranges that
/// cover every item once; some are empty if there are more parts than items.
struct Shard {
  int index = 0;
  int count = 1;

  /// Of items that are all equally much work.
  Range of(Index items) const;

  /// `work_before(i)` is the work in the first i items. No part has more than its even share of
  /// the work plus the largest item's.
  Range of(Index items, const std::function<double(Index)>& work_before) const;
};

}  // namespace gpudist
