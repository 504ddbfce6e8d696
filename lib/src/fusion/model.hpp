#pragma once

#include "fusion/particles.hpp"

namespace gpudist::fusion {

/// One pose for each set from the poses of pairs, most of which may be wrong. A set that no chain
/// of pairs joins to the rest has none.
std::vector<std::optional<Motion>> consensus(std::span<const Alignment> pairs,
                                             std::span<const Sketch> sketches, int threads);

/// The motion that centres a fusion. In 3D it lays its rings or plates across z. Across z, it makes
/// it longest along x.
Motion principal_frame(const Sketch& whole, int dimensions);

/// The fusion of some sets, which sees no others. Its members take turns in *folds*: those of one
/// fold meet the sum of all other folds, so no set is drawn to its own points and a round takes
/// linear time.
class Model {
 public:
  static constexpr int kFolds = 8;
  static constexpr int kNoFold = -1;

  /// Starts from the consensus of their pairs. The sets have points, and are in rising order.
  Model(Particles& particles, std::span<const int> sets);

  /// Searches for each member in the fusion of the others, until hardly one changes its peak.
  void settle(int most_rounds = 8);
  /// From now on, members meet all turns of the others about the z axis of `frame`.
  void impose(const Motion& frame, int symmetry);
  /// Sharpens the poses, and chooses the frame, or the turn of each member.
  void finish();
  void move(const Motion& motion);

  /// The fusion of the inliers outside a fold.
  Sketch whole(int fold = kNoFold) const;
  /// The same with all sites equally bright. Otherwise the brightest would draw the brightest site
  /// of each sparse particle, and grow.
  Sketch flat(int fold = kNoFold) const;
  /// Between the two: sites that few members have stay faint, so that strays draw no more strays.
  Sketch typical() const;

  const std::vector<Member>& members() const { return members_; }
  std::vector<Member> inliers() const;
  int symmetry() const { return symmetry_; }

 private:
  Sketch flat_down_to(double faint_share, int fold) const;
  Sketch sum_of(const std::vector<Sketch>& sketches, int fold, Index most) const;
  template <class Place>
  std::vector<double> take_turns(const std::vector<Sketch>& sketches,
                                 Sketch (Model::*whole_without)(int) const, Place place);
  void allow_for_uncertainty(std::span<double> scores) const;
  bool is_near(const Member& member, const Motion& pose) const;

  const Particles* particles_;
  std::vector<Member> members_;
  int symmetry_ = 1;
};

}  // namespace gpudist::fusion
