#pragma once

#include <optional>

#include "gpudist/core/decimal.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist {

/// The tests that a nearest neighbour, at d1 with the runner-up at d2, must pass to be a match.
struct MatchRule {
  std::optional<double> threshold;     ///< d2 - d1 > threshold
  std::optional<UnitDecimal> ratio;    ///< d1 < ratio * d2
  std::optional<double> max_distance;  ///< d1 <= max_distance
  bool mutual = false;                 ///< the reverse search picks this query, by the same tests

  /// The nearest row if it passes the one-way tests, else -1. A missing d2 counts as infinite.
  Index choose(const TwoNearest& nearest) const;
};

}  // namespace gpudist
