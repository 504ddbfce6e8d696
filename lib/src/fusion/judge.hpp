#pragma once

#include <span>
#include <vector>

#include "fusion/fusion.hpp"
#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

/// Tells inliers from outliers.
class Judge {
 public:
  /// `levelled` has a sketch for each of the sets, and at least one is not empty.
  Judge(const PointSets& sets, std::span<const registration::Sketch> levelled, int threads);

  /// The sets with structure enough to be turned the right way. A bead or a few stray points fit
  /// any one site perfectly, and must not set the standard.
  const std::vector<int>& eligible() const { return eligible_; }

  /// Sets `fit` and `inlier` from each set's overlap with the others.
  void rate(std::span<const double> scores, Fused& fused) const;

 private:
  std::vector<double> substance_;  ///< 1, or less for a set of far fewer sites than usual
  std::vector<int> eligible_;
};

}  // namespace gpudist::fusion
