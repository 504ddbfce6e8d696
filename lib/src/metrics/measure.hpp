#pragma once

// The one routine that defines the L2 and dot measures; docs/exactness.md describes it.

#include <array>
#include <cstdint>
#include <type_traits>

#include "core/floats.hpp"
#include "core/unfused.hpp"
#include "gpudist/core/error.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist {

/// Element i of a row goes to partial sum i % kPartialSums. Each starts at 0.
inline constexpr int kPartialSums = 8;

/// Adds one element to its partial sum. No sum is ever -0.
GPUDIST_HOST_DEVICE inline double measure_step(Metric metric, double sum, double a, double b) {
  if (metric == Metric::dot) return unfused_sum(sum, -unfused_product(a, b));
  const double difference = unfused_sum(a, -b);
  return unfused_sum(sum, unfused_product(difference, difference));
}

/// Eight lanes get the same bits by adding the sum of lane ^ 4, then of lane ^ 2, then of lane ^ 1.
GPUDIST_HOST_DEVICE inline double measure_tree(const std::array<double, kPartialSums>& sums) {
  return unfused_sum(unfused_sum(unfused_sum(sums[0], sums[4]), unfused_sum(sums[2], sums[6])),
                     unfused_sum(unfused_sum(sums[1], sums[5]), unfused_sum(sums[3], sums[7])));
}

/// The measure of two rows under Metric::l2 or Metric::dot. Swapping them changes no bit.
template <class T>
GPUDIST_HOST_DEVICE double measure(Metric metric, const T* a, const T* b, Index columns) {
  if constexpr (std::is_integral_v<T>) {
    // No step would round, so integers give the same bits sooner.
    Index sum = 0;
    for (Index i = 0; i < columns; ++i) {
      const int term = metric == Metric::dot ? -(a[i] * b[i]) : (a[i] - b[i]) * (a[i] - b[i]);
      sum += term;
    }
    return static_cast<double>(sum);
  } else {
    std::array<double, kPartialSums> sums{};
    for (Index first = 0; first < columns; first += kPartialSums) {
      for (int lane = 0; lane < kPartialSums; ++lane) {
        if (first + lane >= columns) break;
        sums[lane] = measure_step(metric, sums[lane], static_cast<double>(a[first + lane]),
                                  static_cast<double>(b[first + lane]));
      }
    }
    return measure_tree(sums);
  }
}

/// Returns `work(T{})`, where T holds one element of a descriptor of `type`.
template <class Work>
auto with_element_type(ScalarType type, Work work) {
  // clang-format off
  switch (type) {
    case ScalarType::uint8: return work(std::uint8_t{});
    case ScalarType::int8: return work(std::int8_t{});
    case ScalarType::float16: return work(Float16{});
    case ScalarType::float32: return work(float{});
    case ScalarType::float64: return work(double{});
    default: throw InputError("descriptors cannot be compared as ", name(type));
  }
  // clang-format on
}

}  // namespace gpudist
