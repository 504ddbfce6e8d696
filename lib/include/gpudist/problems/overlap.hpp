#pragma once

#include <span>

#include "gpudist/core/types.hpp"

namespace gpudist {

class PairList;

/// How a point's uncertainty is given, from the simplest form to the most general.
enum class Spread {
  isotropic,  ///< one variance
  per_axis,   ///< a variance for each axis
  full        ///< a symmetric covariance matrix, all of it
};

GPUDIST_HOST_DEVICE constexpr int variance_columns(Spread spread, int dimensions) {
  if (spread == Spread::isotropic) return 1;
  return spread == Spread::per_axis ? dimensions : dimensions * dimensions;
}

/// Points with uncertainties, in one set or in several. The two arrays are row-major, and for the
/// CUDA back end they may be in host or in device memory.
struct PointSets {
  int dimensions = 2;
  Index count = 0;
  const double* points = nullptr;     ///< count x dimensions
  const double* variances = nullptr;  ///< count x variance_columns(): sigma squared, never sigma
  Spread spread = Spread::isotropic;
  std::span<const Index> offsets;  ///< in host memory: sets + 1 row offsets, or empty for one set

  Index sets() const { return offsets.empty() ? 1 : std::ssize(offsets) - 1; }
  Index first_of(Index set) const { return offsets.empty() ? set * count : offsets[set]; }
  Index size_of(Index set) const { return first_of(set + 1) - first_of(set); }
};

// Within these limits no intermediate result leaves the range of a double.
inline constexpr double kLargestCoordinate = 1e24;
inline constexpr double kSmallestVariance = 1e-48;
inline constexpr double kLargestVariance = 1e48;
inline constexpr Index kMostPoints = 1'000'000'000;
inline constexpr Index kMostSets = 1'000'000;

/// Why a point in host memory cannot be used, as in "has a zero or negative uncertainty"; empty if
/// it can. Without `variances`, only its coordinates are checked.
std::string fault_of_point(const PointSets& sets, Index row);

/// Throws InputError unless the dimensions, the counts and the offsets are sound.
void validate_shape(const PointSets& sets);

/// A rigid motion p -> R p + t. In 2D it leaves the third axis alone.
struct Pose {
  using Vector = std::array<double, 3>;
  using Rotation = std::array<Vector, 3>;

  Rotation rotation{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Vector shift{};

  /// Reads `angle, tx, ty` (radians, counter-clockwise) or `qw, qx, qy, qz, tx, ty, tz`, whose
  /// quaternion is normalised. Throws InputError for other lengths, a zero quaternion and NaN.
  static Pose from_row(std::span<const double> row);

  /// This motion as seen from a set that `frame` has moved.
  Pose relative_to(const Pose& frame) const;
};

/// The length of a pose's row, and of its gradient: the rotation first, then the shift.
constexpr int pose_columns(int dimensions) { return dimensions == 2 ? 3 : 7; }
GPUDIST_HOST_DEVICE constexpr int gradient_columns(int dimensions) {
  return dimensions == 2 ? 3 : 6;
}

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

// In the order of their enumerations.
inline constexpr std::array kFormulas{"plain", "fusion2d", "fusion3d", "gauss"};
inline constexpr std::array kNormalizations{"none", "count", "self"};
inline constexpr std::array kPrecisions{"float64", "float32"};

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

/// Each point of `a` against all of `b`, with no pair skipped and no value checked. Both sets are
/// isotropic, or both have full covariances. A row of the result has the point's share of the cost,
/// then its derivatives by the point's coordinates, and by each of its variance_columns().
struct PointOverlaps {
  PointSets a;
  PointSets b;
  Formula formula = Formula::plain;  ///< not gauss, which is `plain` at variances of width^2 / 2

  Index columns() const { return 1 + a.dimensions + variance_columns(a.spread, a.dimensions); }
};

/// Throws InputError unless the problem is well formed.
void validate(const PointOverlaps& job);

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
