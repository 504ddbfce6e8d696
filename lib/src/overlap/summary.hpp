#pragma once

// One pass over the caller's points, which checks them and finds all that planning needs.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gpudist/problems/overlap.hpp"

namespace gpudist::overlap {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A covariance is kept as its diagonal, then xy, xz and yz; a simpler spread needs only a prefix.
GPUDIST_HOST_DEVICE constexpr int kept_variances(Spread spread, int dimensions) {
  return spread == Spread::full ? dimensions * (dimensions + 1) / 2
                                : variance_columns(spread, dimensions);
}

GPUDIST_HOST_DEVICE constexpr int covariance_index(int i, int j, int dimensions) {
  return i == j ? i : dimensions + i + j - 1;
}

enum class Fault { none, coordinate, not_finite, not_positive, out_of_range, asymmetric, singular };

/// One of the caller's points.
struct Point {
  std::array<double, 3> at{};
  std::array<double, 6> covariance{};
  double least_variance = 0;  ///< bounds on the eigenvalues
  double most_variance = 0;
  Spread spread = Spread::isotropic;  ///< the simplest that describes it
  Fault fault = Fault::none;
};

template <int kDimensions>
GPUDIST_HOST_DEVICE void read_off_diagonal(const double* matrix, Point& point) {
  // Matrices saved as float32 are symmetric only so far.
  constexpr double kAsymmetry = 1e-6;
  constexpr double kLeastDeterminant = 1e-12;
  std::array<double, 3> correlations{};
  std::array<double, 3> row_sums{};
  for (int i = 0; i < kDimensions; ++i) {
    for (int j = 0; j < i; ++j) {
      const double lower = matrix[i * kDimensions + j];
      const double upper = matrix[j * kDimensions + i];
      const double scale = std::sqrt(point.covariance[i] * point.covariance[j]);
      const double value = (lower + upper) / 2;
      if (!(std::abs(value) < kInfinity)) point.fault = Fault::not_finite;
      if (std::abs(lower - upper) > kAsymmetry * scale) point.fault = Fault::asymmetric;
      if (value != 0) point.spread = Spread::full;
      point.covariance[covariance_index(i, j, kDimensions)] = value;
      correlations[i + j - 1] = value / scale;
      row_sums[i] += std::abs(value);
      row_sums[j] += std::abs(value);
    }
  }
  if (point.fault != Fault::none || point.spread != Spread::full) return;
  const auto [xy, xz, yz] = correlations;
  const double determinant = 1 + 2 * xy * xz * yz - xy * xy - xz * xz - yz * yz;
  if (!(std::abs(xy) < 1 && determinant > kLeastDeterminant)) point.fault = Fault::singular;
  // Gershgorin's bound above; below, the other correlation eigenvalues multiply to at most 9/4.
  for (int i = 0; i < kDimensions; ++i) {
    point.most_variance = std::max(point.most_variance, point.covariance[i] + row_sums[i]);
  }
  point.least_variance *= determinant / 2.25;
}

/// Without `sets.variances`, every point gets `shared_variance`.
template <int kDimensions, Spread kSpread>
GPUDIST_HOST_DEVICE Point read_point(const PointSets& sets, Index row, double shared_variance) {
  constexpr int kDiagonalStep =
      kSpread == Spread::full ? kDimensions + 1 : int{kSpread == Spread::per_axis};
  const Index first = row * variance_columns(kSpread, kDimensions);
  Point point{.least_variance = kInfinity};
  for (int i = 0; i < kDimensions; ++i) {
    const double variance = point.covariance[i] =
        sets.variances == nullptr ? shared_variance
                                  : sets.variances[first + Index{i} * kDiagonalStep];
    if (!(variance >= kSmallestVariance && variance <= kLargestVariance)) {
      point.fault = !(variance < kInfinity) ? Fault::not_finite
                    : variance <= 0         ? Fault::not_positive
                                            : Fault::out_of_range;
    }
    point.least_variance = std::min(point.least_variance, variance);
    point.most_variance = std::max(point.most_variance, variance);
  }
  if (point.least_variance != point.most_variance) point.spread = Spread::per_axis;
  if constexpr (kSpread == Spread::full) {
    if (point.fault == Fault::none) read_off_diagonal<kDimensions>(sets.variances + first, point);
  }
  for (int i = 0; i < kDimensions; ++i) {
    point.at[i] = sets.points[row * kDimensions + i];
    if (!(std::abs(point.at[i]) <= kLargestCoordinate)) point.fault = Fault::coordinate;
  }
  return point;
}

/// The caller's points, with the variance that the gauss formula gives them all.
struct PointReader {
  PointSets sets;
  double shared_variance = 1;

  /// Calls `use(point, row)` for rows `first`, `first + step`, ... below `end`.
  template <class Use>
  GPUDIST_HOST_DEVICE void for_each(Index first, Index end, Index step, Use use) const {
    if (sets.dimensions == 2) return for_each_in<2>(first, end, step, use);
    for_each_in<3>(first, end, step, use);
  }

  GPUDIST_HOST_DEVICE Point at(Index row) const {
    Point found;
    for_each(row, row + 1, 1, [&](const Point& point, Index /*row*/) { found = point; });
    return found;
  }

 private:
  template <int kDimensions, Spread kSpread = Spread::isotropic, class Use>
  GPUDIST_HOST_DEVICE void for_each_in(Index first, Index end, Index step, Use use) const {
    if constexpr (kSpread != Spread::full) {
      if (sets.variances != nullptr && sets.spread != kSpread) {
        constexpr auto kNext = static_cast<Spread>(static_cast<int>(kSpread) + 1);
        return for_each_in<kDimensions, kNext>(first, end, step, use);
      }
    }
    for (Index row = first; row < end; row += step) {
      use(read_point<kDimensions, kSpread>(sets, row, shared_variance), row);
    }
  }
};

/// floor(log2(value)) for a positive, normal value.
GPUDIST_HOST_DEVICE inline int exponent_of(double value) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52) - 1023;
}

/// The extent of some points, and the largest of their variances.
struct Box {
  std::array<double, 3> low{kInfinity, kInfinity, kInfinity};
  std::array<double, 3> high{-kInfinity, -kInfinity, -kInfinity};
  double most_variance = 0;

  GPUDIST_HOST_DEVICE static Box of(const Point& point) {
    return {point.at, point.at, point.most_variance};
  }
  GPUDIST_HOST_DEVICE void merge(const Box& other) {
    for (int i = 0; i < 3; ++i) {
      low[i] = std::min(low[i], other.low[i]);
      high[i] = std::max(high[i], other.high[i]);
    }
    most_variance = std::max(most_variance, other.most_variance);
  }
  GPUDIST_HOST_DEVICE double centre(int axis) const { return (low[axis] + high[axis]) / 2; }
  GPUDIST_HOST_DEVICE double width(int axis) const { return high[axis] - low[axis]; }
  GPUDIST_HOST_DEVICE double widest() const {
    return std::max(std::max(width(0), width(1)), width(2));
  }
};

/// Every field is exact, so the order of merging does not matter.
struct Summary {
  static constexpr Index kNoRow = std::numeric_limits<Index>::max();

  Box box;
  double least_variance = kInfinity;
  int most_anisotropy = 0;  ///< the most binary orders between one point's variances
  Spread spread = Spread::isotropic;
  Index exponent_sum = 0;  ///< of the points' largest variances
  Index first_fault = kNoRow;

  GPUDIST_HOST_DEVICE static Summary of(const Point& point, Index row) {
    const int exponent = exponent_of(point.most_variance);
    return {Box::of(point),
            point.least_variance,
            exponent - exponent_of(point.least_variance),
            point.spread,
            exponent,
            point.fault == Fault::none ? Index{kNoRow} : row};
  }

  GPUDIST_HOST_DEVICE void merge(const Summary& other) {
    box.merge(other.box);
    least_variance = std::min(least_variance, other.least_variance);
    most_anisotropy = std::max(most_anisotropy, other.most_anisotropy);
    spread = std::max(spread, other.spread);
    exponent_sum += other.exponent_sum;
    first_fault = std::min(first_fault, other.first_fault);
  }
};

GPUDIST_HOST_DEVICE inline Summary summarise(const PointReader& reader, Index first, Index end,
                                             Index step = 1) {
  Summary summary;
  reader.for_each(first, end, step,
                  [&](const Point& point, Index row) { summary.merge(Summary::of(point, row)); });
  return summary;
}

}  // namespace gpudist::overlap
