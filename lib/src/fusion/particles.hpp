#pragma once

#include <map>
#include <span>

#include "fusion/fusion.hpp"
#include "fusion/judge.hpp"
#include "fusion/registration/finder.hpp"

namespace gpudist::fusion {

using registration::Candidate;
using registration::Cluster;
using registration::Sketch;
using registration::SketchPair;

/// The sets of one job, as every fusion of some of them sees them, and the pairs that have been
/// registered so far.
class Particles {
 public:
  /// No more sets than this are registered in pairs. The others meet only their fusion.
  static constexpr Index kMostPaired = 512;

  /// Checks the points.
  Particles(const Fusion& fusion, const registration::Searcher& searcher, const Progress& progress);

  /// The best peak of each pair. `effort` multiplies the job's.
  std::vector<Candidate> search(std::span<const SketchPair> sketch_pairs, double effort = 1) const;
  /// The best distinct peaks of one.
  std::vector<Candidate> peaks(const SketchPair& sides, int most, double effort) const;
  /// The peak nearest to each pair's hint.
  std::vector<Candidate> polish(std::span<const SketchPair> sketch_pairs) const;

  /// The registered pairs of these sets, which are in rising order. If a set has fewer than about
  /// `partners`, more are registered first. A cost is a likeness, which is 1 for copies.
  std::vector<Alignment> pairs_among(std::span<const int> sets, double partners);

  /// The places that a set's localizations repeat, each with their number as its mass.
  std::vector<Cluster> sites_of(int set) const;
  /// Less than 1 for a set whose uncertainties are much larger than usual.
  double weight_of(int set) const;
  double sigma() const { return std::sqrt(point_variance); }

  const Fusion& job;
  const int dimensions;
  const int threads;
  const std::vector<Sketch> sketches;
  const std::vector<Sketch> levelled;
  const Judge judge;
  const double point_variance;  ///< of a typical localization

 private:
  /// Without poses, they are registered first.
  void add_pairs(std::span<const Alignment> pairs, bool have_poses);

  const registration::Searcher& searcher_;
  const Progress& progress_;
  std::map<std::pair<int, int>, Alignment> pairs_;  ///< by the lower set and the higher
};

/// With how many others a set is registered at first.
inline constexpr double kPartners = 64;

}  // namespace gpudist::fusion
