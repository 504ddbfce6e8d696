#pragma once

// Minkowski norms whose sums of powers leave float64's range. NVRTC compiles this file too, without
// what it includes.

#include <cmath>

#include "gpudist/core/types.hpp"

namespace gpudist::metrics {

/// Terms that underflow cannot matter to a sum this large, for weights up to 1e50.
inline constexpr double kLeastSafeSum = 0x1p-800;
inline constexpr double kMostSafeSum = 0x1p1000;

/// False for NaN.
GPUDIST_HOST_DEVICE inline bool is_safe_sum(double sum) {
  return sum >= kLeastSafeSum && sum <= kMostSafeSum;
}

/// A row's values, `step` elements apart.
template <class T>
struct Strided {
  const T* values;
  long long step = 1;

  GPUDIST_HOST_DEVICE double operator[](long long i) const { return values[i * step]; }
};

/// (sum of w |x - y|^p)^(1/p), from differences that are divided by the largest. `w` may be null.
/// For p = 2 it has the same bits on every processor.
template <class T>
GPUDIST_HOST_DEVICE double rescaled_norm(double p, Strided<T> x, Strided<T> y, const double* w,
                                         long long columns) {
  double largest = 0;
  for (long long i = 0; i < columns; ++i) {
    const double difference = fabs(x[i] - y[i]);
    if (!(difference >= 0)) return difference;  // NaN, from a row that the metric does not suit
    if (w == nullptr || w[i] > 0) largest = fmax(largest, difference);
  }
  if (largest == 0 || 1 / largest == 0) return largest;  // a difference itself may overflow
  double sum = 0;
  for (long long i = 0; i < columns; ++i) {
    const double weight = w == nullptr ? 1 : w[i];
    const double share = fabs(x[i] - y[i]) / largest;
    if (weight > 0) sum = fma(weight, p == 2 ? share * share : pow(share, p), sum);
  }
  return largest * (p == 2 ? sqrt(sum) : pow(sum, 1 / p));
}

/// The same norm, given the plain sum, which nearly always suffices.
template <class T>
GPUDIST_HOST_DEVICE double norm_from_sum(double sum, double p, Strided<T> x, Strided<T> y,
                                         const double* w, long long columns) {
  return is_safe_sum(sum) ? pow(sum, 1 / p) : rescaled_norm(p, x, y, w, columns);
}

}  // namespace gpudist::metrics
