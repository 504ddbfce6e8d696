#include "fusion/judge.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::fusion {
namespace {

using registration::Cluster;

constexpr double kLowestBound = 0.6;
constexpr double kHighestBound = 0.8;

/// The area or volume that a set's sites cover, up to a constant.
double coverage_of(const registration::Sketch& sketch, int dimensions) {
  double overlap = 0;
  for (const Cluster& a : sketch.coarse.clusters) {
    for (const Cluster& b : sketch.coarse.clusters) overlap += overlap_of(a, b, dimensions);
  }
  return sketch.empty() ? 0 : std::pow(sketch.coarse.mass(), 2) / overlap;
}

}  // namespace

Judge::Judge(const PointSets& sets, std::span<const registration::Sketch> levelled, int threads)
    : substance_(levelled.size()) {
  constexpr double kAmpleShare = 1.0 / 3;
  parallel_for(sets.sets(), threads,
               [&](Index set) { substance_[set] = coverage_of(levelled[set], sets.dimensions); });
  // With these weights, neither many specks nor one bright bead make the usual set.
  Weighted coverages;
  for (Index set = 0; set < sets.sets(); ++set) {
    coverages.emplace_back(substance_[set], std::log1p(sets.size_of(set)));
  }
  const double ample = kAmpleShare * quantile(coverages, 0.5);
  for (int set = 0; set < std::ssize(substance_); ++set) {
    substance_[set] = std::min(1.0, substance_[set] / ample);
    if (substance_[set] >= kLowestBound) eligible_.push_back(set);
  }
}

void Judge::rate(std::span<const double> scores, std::span<Member> members) const {
  constexpr Index kEnoughSets = 16;
  constexpr double kQuartileInDeviations = 0.674;
  Weighted usual;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const double substance = substance_[members[i].set];
    if (substance >= kLowestBound) usual.emplace_back(scores[i] * substance, 1);
  }
  const double median = usual.empty() ? 0 : quantile(usual, 0.5);
  // Four standard deviations under the median, as the better half shows them.
  double bound = 2.0 / 3;
  if (std::ssize(usual) >= kEnoughSets && median > 0) {
    const double deviation = (quantile(usual, 0.75) / median - 1) / kQuartileInDeviations;
    bound = std::clamp(1 - 4 * deviation, kLowestBound, kHighestBound);
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    const double substance = substance_[members[i].set];
    const double overlap = median > 0 ? scores[i] / median : 1;
    members[i].fit = substance * (substance >= kLowestBound ? overlap : std::min(overlap, 1.0));
    members[i].is_inlier = members[i].fit >= bound;
  }
}

}  // namespace gpudist::fusion
