#pragma once

#include <cstdint>
#include <vector>

#include "fusion/registration.hpp"

namespace gpudist {
namespace io {
struct Picture;
}

inline constexpr int kMostSymmetry = 64;

/// One pose for each set, which brings them all into a common frame. The points are in host memory.
struct Fusion {
  PointSets sets;
  /// Pairs that are registered already. Without any, some are chosen and registered.
  std::span<const Alignment> pairs;
  int symmetry = 1;  ///< the structure repeats this often about one axis
  double effort = 1;
};

/// The frame's origin is the structure's centre. Its z axis is the axis of symmetry. Without one,
/// the structure lies flat across z, and is longest along x.
struct Fused {
  std::vector<Motion> poses;
  /// How well a set lies on the fusion of the others: 1 for the median set, 0 for an empty one.
  std::vector<double> fit;
  std::vector<std::uint8_t> inlier;
  double radius = 0;  ///< about the origin; holds all but stray points
  double sigma = 0;   ///< of a typical point
};

/// The most searches for a pose that a job takes.
Index searches_in(const Fusion& job);

/// Points in arrays of their own.
struct MovedPoints {
  std::vector<double> points;
  std::vector<double> variances;
  Spread spread = Spread::isotropic;  ///< or full, since turning tilts other uncertainties
};

MovedPoints moved(const PointSets& sets, std::span<const Motion> poses);

/// The length at which the Fourier ring (in 3D, shell) correlation between the even and the odd
/// inliers falls to 1/7. Empty for fewer than two inliers, and for halves that are copies of each
/// other. `sets` have been moved.
std::optional<double> resolution_of(const PointSets& sets, const Fused& fused);

/// The inliers' density with a scale bar: along z, and in 3D along y and x too. As in a camera's
/// frame, the second axis points down. `sets` have been moved, and `unit` may be empty.
io::Picture picture_of(const PointSets& sets, const Fused& fused, const std::string& unit);

}  // namespace gpudist
