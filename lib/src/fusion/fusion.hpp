#pragma once

#include <cstdint>
#include <vector>

#include "fusion/registration.hpp"

namespace gpudist {

inline constexpr int kMostSymmetry = 64;
inline constexpr int kMostClasses = 16;

/// A class and a pose for each set, which bring those of a class into a common frame. The points
/// are in host memory.
struct Fusion {
  PointSets sets;
  /// Pairs that are registered already. Where they are too few, more are chosen and registered.
  std::span<const Alignment> pairs;
  std::optional<int> symmetry;  ///< each structure repeats this often about one axis
  std::optional<int> classes;
  double effort = 1;
};

/// What a class adds up to. Its frame's origin is its centre, and z is its axis of symmetry.
/// Without one, it lies flat across z, and is longest along x.
struct Structure {
  int symmetry = 1;
  double radius = 0;  ///< about the origin; holds all but stray points
  /// Whether two halves that were fused apart have more in common than noise would.
  bool is_shared = false;
  std::optional<double> resolution;
  std::vector<double> frc;  ///< a frequency and its correlation, in turn
};

struct Fused {
  std::vector<Motion> poses;
  /// How well a set lies on the fusion of the others: 1 for the median set, 0 for an empty one.
  std::vector<double> fit;
  std::vector<std::uint8_t> inlier;
  std::vector<Index> classes;
  std::vector<double> weights;        ///< of each of a set's points
  std::vector<Structure> structures;  ///< the largest class first
  double sigma = 0;                   ///< of a typical point
};

/// About how many searches for a pose a job takes.
Index searches_in(const Fusion& job);

}  // namespace gpudist
