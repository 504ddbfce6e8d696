#include "gpudist/problems/match_rule.hpp"

namespace gpudist {

Index MatchRule::choose(const TwoNearest& nearest) const {
  const std::int32_t best = nearest.distance[0];
  const std::int32_t second = nearest.distance[1];
  if (max_distance && best > *max_distance) return -1;
  if (nearest.index[1] >= 0) {
    if (threshold && second - best <= *threshold) return -1;
    if (ratio && __int128_t{best} * UnitDecimal::kOne >= __int128_t{second} * ratio->units) {
      return -1;
    }
  }
  return nearest.index[0];
}

}  // namespace gpudist
