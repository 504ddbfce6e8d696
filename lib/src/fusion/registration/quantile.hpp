#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace gpudist::registration {

/// Values, each with its weight.
using Weighted = std::vector<std::pair<double, double>>;

/// The least value at or below which `share` of the weight lies.
inline double quantile(Weighted weighted, double share) {
  std::ranges::sort(weighted);
  double wanted = 0;
  for (const auto& entry : weighted) wanted += share * entry.second;
  // Without the slack, rounding would choose between the two middle values of an even count.
  wanted *= 1 - 1e-9;
  for (const auto& [value, weight] : weighted) {
    wanted -= weight;
    if (wanted <= 0) return value;
  }
  return weighted.back().first;
}

}  // namespace gpudist::registration
