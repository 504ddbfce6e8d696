#pragma once

#include <span>
#include <vector>

#include "fusion/fusion.hpp"
#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

/// A set in a fusion.
struct Member {
  int set = 0;
  Motion pose;
  double fit = 0;
  bool is_inlier = false;
};

/// Tells inliers from outliers.
class Judge {
 public:
  /// `levelled` has a sketch for each of the sets, and at least one is not empty.
  Judge(const PointSets& sets, std::span<const registration::Sketch> levelled, int threads);

  /// The sets with structure enough to be turned the right way. A bead or a few stray points fit
  /// any one site perfectly, and must not set the standard.
  const std::vector<int>& eligible() const { return eligible_; }

  /// Sets `fit` and `is_inlier` from each member's overlap with the others.
  void rate(std::span<const double> scores, std::span<Member> members) const;

 private:
  std::vector<double> substance_;  ///< 1, or less for a set of far fewer sites than usual
  std::vector<int> eligible_;
};

}  // namespace gpudist::fusion
