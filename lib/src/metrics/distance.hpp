#pragma once

#include <cmath>

#include "core/unfused.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist {

/// What a match reports, and what its tests are about. Each rises with its metric's measure.
enum class Distance {
  hamming,    ///< the number of differing bits
  euclidean,  ///< not squared
  hloc,       ///< sqrt(max(0, 2 - 2 dot))
  colmap      ///< acos(dot / 512^2), the argument clamped to [0, 1]
};

constexpr Metric metric_of(Distance distance) {
  if (distance == Distance::hamming) return Metric::hamming;
  return distance == Distance::euclidean ? Metric::l2 : Metric::dot;
}

/// Negative where rows are longer than 1.
GPUDIST_HOST_DEVICE inline double hloc_squared_distance(double measure) {
  return unfused_product(2, unfused_sum(1, measure));
}

/// Libraries disagree on the last bit of acos, so this sums the series of 2 asin(sqrt(z)), with
/// z = (1 - cosine) / 2. All its terms are positive, so rounding cannot make it fall as z rises.
GPUDIST_HOST_DEVICE inline double colmap_angle(double measure) {
  constexpr double kSquaredNorm = 512 * 512;
  constexpr int kTerms = 48;  // at z = 1/2 the rest is below 2^-57
  if (measure <= -kSquaredNorm) return 0;
  const double z = measure < 0 ? unfused_sum(kSquaredNorm, measure) / (2 * kSquaredNorm) : 0.5;
  double series = 1;
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int k = kTerms; k > 0; --k) {
    const double factor = static_cast<double>((2 * k - 1) * (2 * k - 1)) / (2 * k * (2 * k + 1));
    series = unfused_sum(1, unfused_product(unfused_product(factor, z), series));
  }
  return unfused_product(2 * std::sqrt(z), series);
}

/// The distance that a measure stands for, with the same bits on every processor.
GPUDIST_HOST_DEVICE inline double distance_of(Distance distance, double measure) {
  if (distance == Distance::hamming) return measure;
  if (distance == Distance::colmap) return colmap_angle(measure);
  const double squared = distance == Distance::hloc ? hloc_squared_distance(measure) : measure;
  return squared > 0 ? std::sqrt(squared) : 0;
}

}  // namespace gpudist
