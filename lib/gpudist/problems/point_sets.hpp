#pragma once

#include <span>
#include <string>

#include "gpudist/core/integers.hpp"

namespace gpudist {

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

}  // namespace gpudist
