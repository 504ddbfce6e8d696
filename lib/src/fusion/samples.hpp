#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// At most `most` of the items, evenly spread.
template <class Items>
std::vector<typename Items::value_type> evenly(const Items& items, Index most) {
  std::vector<typename Items::value_type> chosen(std::min(std::ssize(items), most));
  for (std::size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = items[i * items.size() / chosen.size()];
  return chosen;
}

/// A mean, and its standard error.
class Mean {
 public:
  void add(double value) {
    ++count_;
    sum_ += value;
    squares_ += value * value;
  }
  double value() const { return sum_ / std::max(count_, 1.0); }
  double error() const {
    if (count_ < 2) return HUGE_VAL;
    return std::sqrt(std::max(squares_ - sum_ * value(), 0.0) / (count_ * (count_ - 1)));
  }

 private:
  double count_ = 0, sum_ = 0, squares_ = 0;
};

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

}  // namespace gpudist
