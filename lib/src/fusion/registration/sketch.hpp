#pragma once

// A set of points, boiled down to a few round Gaussians. Repeated localizations of one site become
// one of them, so a search on sketches takes about a hundredth of the terms of the real cost.

#include <algorithm>
#include <vector>

#include "fusion/motion.hpp"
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
};

/// No grid or axis enters a sketch, so that of a moved or rescaled set is the moved or rescaled
/// sketch.
struct Sketch {
  Layer fine;    ///< nearly as sharp as the points
  Layer coarse;  ///< at most kMostVoters
  double point_variance = 0;
  Motion::Vector centre{};
  double radius = 0;  ///< holds all but stray points
  double lever = 0;   ///< the root mean square distance from the centre

  bool empty() const { return fine.clusters.empty(); }
};

/// `point_variance` is that of a typical localization, and sets the fine layer's resolution.
Sketch sketch_of(std::vector<Cluster> points, double point_variance, int dimensions);

/// Each site with about the square root of its mass. How often a site blinked says little about a
/// structure, and would draw bright sites onto each other.
Sketch levelled(const Sketch& sketch, int dimensions);

/// The sketches of a catalogue's sets, whose points have been checked.
std::vector<Sketch> sketches_of(const overlap::Catalogue& catalogue, Formula formula, int threads);

double squared_distance(const Motion::Vector& from, const Motion::Vector& to);

/// value^(dimensions / 2).
inline double half_power(double value, int dimensions) {
  return dimensions == 2 ? value : value * std::sqrt(value);
}

/// Each cluster in turn joins the nearest leader within `reach`, or becomes a leader. A difference
/// in width counts as distance, so vague points do not blur sharp ones. Takes linear time.
std::vector<Cluster> merged(const std::vector<Cluster>& clusters, double reach, int dimensions);

/// Values, each with its weight.
using Weighted = std::vector<std::pair<double, double>>;

/// The least value at or below which `share` of the weight lies.
inline double quantile(Weighted weighted, double share) {
  std::ranges::sort(weighted);
  double wanted = 0;
  for (const auto& entry : weighted) wanted += share * entry.second;
  // Without the slack, rounding would choose between the two middle values of an even count.
  wanted *= 1 - 1e-9;
  for (const auto& [value, weight] : weighted) {
    wanted -= weight;
    if (wanted <= 0) return value;
  }
  return weighted.back().first;
}

}  // namespace gpudist::registration
