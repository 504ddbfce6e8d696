#pragma once

// A set of points, boiled down to a few round Gaussians. Repeated localizations of one site become
// one of them, so a search on sketches takes about a hundredth of the terms of the real cost.

#include <algorithm>
#include <vector>

#include "fusion/motion.hpp"
#include "fusion/samples.hpp"
#include "gpudist/problems/overlap.hpp"
#include "overlap/arrangement.hpp"

namespace gpudist::registration {

/// Two of these overlap by exp(-d^2 / 2v) / v^(dimensions / 2) times their masses, where v is the
/// sum of their variances.
struct Cluster {
  Motion::Vector at{};
  double variance = 0;
  double mass = 1;
};

/// Clusters at one resolution, the most important first.
struct Layer {
  std::vector<Cluster> clusters;
  double variance = 0;  ///< of a typical one

  double mass() const;
};

/// No grid or axis enters a sketch, so that of a moved or rescaled set is the moved or rescaled
/// sketch.
struct Sketch {
  Layer fine;    ///< nearly as sharp as the points
  Layer coarse;  ///< at most kMostVoters
  /// Only of a wide field, whose coarse layer is a blur: every place that its points repeat.
  std::vector<Cluster> sites;
  double point_variance = 0;
  Motion::Vector centre{};
  double radius = 0;  ///< holds all but stray points
  double lever = 0;   ///< the root mean square distance from the centre

  bool empty() const { return fine.clusters.empty(); }
};

/// `point_variance` is that of a typical localization, and sets the fine layer's resolution.
Sketch sketch_of(std::vector<Cluster> points, double point_variance, int dimensions,
                 int threads = 1);

/// Each site with about the square root of its mass. How often a site blinked says little about a
/// structure, and would draw bright sites onto each other.
Sketch levelled(const Sketch& sketch, int dimensions);

/// Each site of a fusion with a mass of about 1, unless it has less than `faint_share` of the
/// usual mass.
Sketch flattened(const Sketch& whole, double faint_share, int dimensions, int threads);

/// The sketches of a catalogue's sets, whose points have been checked.
std::vector<Sketch> sketches_of(const overlap::Catalogue& catalogue, Formula formula, int threads);

inline double squared_distance(const Motion::Vector& from, const Motion::Vector& to) {
  double sum = 0;
  for (int i = 0; i < 3; ++i) sum += (to[i] - from[i]) * (to[i] - from[i]);
  return sum;
}

/// value^(dimensions / 2).
inline double half_power(double value, int dimensions) {
  return dimensions == 2 ? value : value * std::sqrt(value);
}

inline double overlap_of(const Cluster& a, const Cluster& b, int dimensions) {
  const double variance = a.variance + b.variance;
  return a.mass * b.mass / half_power(variance, dimensions) *
         std::exp(-squared_distance(a.at, b.at) / (2 * variance));
}

/// Each cluster in turn joins the nearest leader within `reach`, or becomes a leader. A difference
/// in width counts as distance, so vague points do not blur sharp ones. Takes linear time.
std::vector<Cluster> merged(const std::vector<Cluster>& clusters, double reach, int dimensions,
                            int threads = 1);

}  // namespace gpudist::registration
