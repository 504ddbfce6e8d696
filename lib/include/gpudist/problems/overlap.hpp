#pragma once

#include <span>

#include "gpudist/problems/overlap.hpp"

namespace gpudist {

class PairList;

/// The term for two points that are d apart, with S the sum of their covariances and q = d' S^-1 d.
enum class Formula {
  plain,     ///< exp(-q)
  fusion2d,  ///< exp(-q / 2) / sqrt(det S)
  fusion3d,  ///< exp(-q) / sqrt(det S)
  gauss      ///< exp(-|d|^2 / width^2) / (m n), which needs no variances
};

/// What a cost is divided by: nothing, m n, or sqrt(cost(a, a) cost(b, b)).
enum class Normalization { none, count, self };

enum class Precision { float64, float32 };

struct OverlapSettings {
  Formula formula = Formula::plain;
  double width = 0;  ///< for Formula::gauss
  Normalization normalization = Normalization::none;
  Precision precision = Precision::float64;
  bool dense = false;  ///< skip no pair of points, however far apart
};

/// The cost of one set against another, under each of some poses of `b`. There is one cost per
/// pose, or one in all without poses, and gradient_columns() derivatives per cost.
struct PosedOverlap {
  PointSets a;
  PointSets b;
  std::span<const Pose> poses;
  OverlapSettings settings;
};

/// The cost of every set of a collection against every other: a symmetric matrix of sets x sets.
struct OverlapMatrix {
  PointSets sets;
  std::span<const Pose> poses;  ///< one for each set, or none
  OverlapSettings settings;
  /// If set, there is no matrix but one cost for each of these pairs of sets. Where a <= b, it has
  /// the bits of the matrix's entry.
  const PairList* pairs = nullptr;
};

}  // namespace gpudist
