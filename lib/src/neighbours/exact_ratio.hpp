#pragma once

#include <cmath>
#include <cstdint>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Within two roundings of the decimal, and the same on every processor.
GPUDIST_HOST_DEVICE inline double approximate(UnitDecimal decimal) {
  return static_cast<double>(decimal.units) / static_cast<double>(UnitDecimal::kOne);
}

/// The sign of a - R b, or of a - R^2 b if `squared`, without rounding. Negative numbers count as
/// 0, and b may be infinite.
GPUDIST_HOST_DEVICE inline int compare_with_ratio(double a, UnitDecimal ratio, bool squared,
                                                  double b) {
  if (b <= 0 || ratio.units == 0) return a > 0 ? 1 : 0;
  if (a > b) return 1;
  const double quotient = a / b;
  const double factor = approximate(ratio) * (squared ? approximate(ratio) : 1);
  if (quotient < factor * (1 - 0x1p-49)) return -1;
  if (quotient > factor * (1 + 0x1p-49)) return 1;

  // As integers the two sides are below 2^173 and agree to one part in 2^48, so their difference
  // fits in 128 bits, even though they wrap. The shift is from 0 to 120.
  int a_exponent = 0;
  int b_exponent = 0;
  __uint128_t left = static_cast<std::uint64_t>(std::frexp(a, &a_exponent) * 0x1p53);
  __uint128_t right = static_cast<std::uint64_t>(std::frexp(b, &b_exponent) * 0x1p53);
  for (int power = squared ? 2 : 1; power > 0; --power) {
    left *= static_cast<std::uint64_t>(UnitDecimal::kOne);
    right *= static_cast<std::uint64_t>(ratio.units);
  }
  const auto difference = static_cast<__int128_t>(left - (right << (b_exponent - a_exponent)));
  return static_cast<int>(difference > 0) - static_cast<int>(difference < 0);
}

}  // namespace gpudist
