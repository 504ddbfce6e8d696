#include "fusion/judge.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::fusion {
namespace {

using registration::Cluster;
using registration::quantile;

constexpr double kLowestBound = 0.6;
constexpr double kHighestBound = 0.8;

/// The area or volume that a set's sites cover, up to a constant.
double coverage_of(const registration::Sketch& sketch, int dimensions) {
  double mass = 0;
  double overlap = 0;
  for (const Cluster& a : sketch.coarse.clusters) {
    mass += a.mass;
    for (const Cluster& b : sketch.coarse.clusters) {
      const double variance = a.variance + b.variance;
      overlap += a.mass * b.mass / registration::half_power(variance, dimensions) *
                 std::exp(-registration::squared_distance(a.at, b.at) / (2 * variance));
    }
  }
  return sketch.empty() ? 0 : mass * mass / overlap;
}

}  // namespace

Judge::Judge(const PointSets& sets, std::span<const registration::Sketch> levelled, int threads)
    : substance_(levelled.size()) {
  constexpr double kAmpleShare = 1.0 / 3;
  parallel_for(sets.sets(), threads,
               [&](Index set) { substance_[set] = coverage_of(levelled[set], sets.dimensions); });
  // With these weights, neither many specks nor one bright bead make the usual set.
  registration::Weighted coverages;
  for (Index set = 0; set < sets.sets(); ++set) {
    coverages.emplace_back(substance_[set], std::log1p(sets.size_of(set)));
  }
  const double ample = kAmpleShare * quantile(coverages, 0.5);
  for (int set = 0; set < std::ssize(substance_); ++set) {
    substance_[set] = std::min(1.0, substance_[set] / ample);
    if (substance_[set] >= kLowestBound) eligible_.push_back(set);
  }
}

void Judge::rate(std::span<const double> scores, Fused& fused) const {
  constexpr Index kEnoughSets = 16;
  constexpr double kQuartileInDeviations = 0.674;
  registration::Weighted usual;
  for (const int set : eligible_) usual.emplace_back(scores[set] * substance_[set], 1);
  const double median = quantile(usual, 0.5);
  // Four standard deviations under the median, as the better half shows them.
  double bound = kLowestBound;
  if (std::ssize(eligible_) >= kEnoughSets && median > 0) {
    const double deviation = (quantile(usual, 0.75) / median - 1) / kQuartileInDeviations;
    bound = std::clamp(1 - 4 * deviation, kLowestBound, kHighestBound);
  }
  for (std::size_t set = 0; set < scores.size(); ++set) {
    const double overlap = median > 0 ? scores[set] / median : 1;
    const bool is_eligible = substance_[set] >= kLowestBound;
    fused.fit[set] = substance_[set] * (is_eligible ? overlap : std::min(overlap, 1.0));
    fused.inlier[set] = fused.fit[set] >= bound ? 1 : 0;
  }
}

}  // namespace gpudist::fusion
