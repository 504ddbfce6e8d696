#include "fusion/model.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/parallel.hpp"
#include "fusion/symmetry.hpp"

namespace gpudist::fusion {
namespace {

/// The mean density of a fusion at its own sites, as a particle of this point variance sees it.
double height_for(const Sketch& whole, double point_variance, int dimensions) {
  constexpr std::size_t kMostClusters = 256;
  const std::span clusters =
      std::span(whole.fine.clusters).first(std::min(whole.fine.clusters.size(), kMostClusters));
  double height = 0;
  for (const Cluster& site : clusters) {
    // Points scatter about their site as widely as they are uncertain.
    const Cluster seen{site.at, 2 * point_variance, site.mass};
    for (const Cluster& other : clusters) height += overlap_of(seen, other, dimensions);
  }
  return height;
}

}  // namespace

Model::Model(Particles& particles, std::span<const int> sets) : particles_(&particles) {
  constexpr double kFewestPartners = 16;
  std::vector<int> eligible;
  std::ranges::set_intersection(sets, particles.judge.eligible(), std::back_inserter(eligible));
  const auto placed = consensus(particles.pairs_among(eligible, kFewestPartners),
                                particles.sketches, particles.threads);
  for (const int set : sets)
    members_.push_back({set, placed[set].value_or(Motion{}), 0, placed[set].has_value()});
  if (!inliers().empty()) return;
  const int first = eligible.empty() ? sets[0] : eligible[0];
  std::ranges::find(members_, first, &Member::set)->is_inlier = true;
}

std::vector<Member> Model::inliers() const {
  std::vector<Member> found;
  std::ranges::copy_if(members_, std::back_inserter(found), &Member::is_inlier);
  return found;
}

Sketch Model::whole(int fold) const { return sum_of(particles_->sketches, fold, 512); }

Sketch Model::flat(int fold) const { return flat_down_to(0.15, fold); }

Sketch Model::typical() const { return flat_down_to(1, kNoFold); }

Sketch Model::flat_down_to(double faint_share, int fold) const {
  return flattened(sum_of(particles_->levelled, fold, 128), faint_share, particles_->dimensions,
                   particles_->threads);
}

/// Of an even sample, if there are more than `most`.
Sketch Model::sum_of(const std::vector<Sketch>& sketches, int fold, Index most) const {
  std::vector<const Member*> seen;
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (i % kFolds != fold && members_[i].is_inlier) seen.push_back(&members_[i]);
  }
  // The only inliers are in this fold, and have nothing to meet but themselves.
  if (seen.empty() && fold != kNoFold) return sum_of(sketches, kNoFold, most);
  if (seen.empty()) seen.push_back(members_.data());
  std::vector<Cluster> clusters;
  const auto add = [&](const Sketch& sketch, const Motion& pose) {
    for (const auto& [at, variance, mass] : sketch.fine.clusters)
      clusters.push_back({pose(at), variance, mass});
  };
  for (const Member* member : evenly(seen, most)) add(sketches[member->set], member->pose);
  const auto sketch_of_all = [&] {
    return sketch_of(std::exchange(clusters, {}), particles_->point_variance,
                     particles_->dimensions, particles_->threads);
  };
  Sketch once = sketch_of_all();
  if (symmetry_ == 1) return once;
  for (int copy = 0; copy < symmetry_; ++copy) add(once, symmetry_turn(copy, symmetry_));
  return sketch_of_all();
}

/// Moves each fold in turn to where `place(pairs)` puts it, and returns each member's score.
template <class Place>
std::vector<double> Model::take_turns(const std::vector<Sketch>& sketches,
                                      Sketch (Model::*whole_without)(int) const, Place place) {
  std::vector<double> scores(members_.size());
  if (members_.size() == 1) return scores;
  for (int fold = 0; fold < std::min<Index>(kFolds, std::ssize(members_)); ++fold) {
    const Sketch others = (this->*whole_without)(fold);
    std::vector<SketchPair> sketch_pairs;
    for (std::size_t i = fold; i < members_.size(); i += kFolds)
      sketch_pairs.push_back({&others, &sketches[members_[i].set], members_[i].pose});
    std::size_t member = fold;
    for (const auto& [pose, score] : place(sketch_pairs)) {
      members_[member].pose = pose;
      scores[member] = score;
      member += kFolds;
    }
  }
  return scores;
}

/// Vague points overlap less with anything, and fit no worse for that.
void Model::allow_for_uncertainty(std::span<double> scores) const {
  constexpr double kStepsPerDoubling = 8;
  const Sketch all = flat();
  const double usual = particles_->point_variance;
  const auto step_of = [&](const Member& member) {
    return std::lround(kStepsPerDoubling *
                       std::log2(particles_->sketches[member.set].point_variance / usual));
  };
  std::map<Index, double> heights;
  for (const Member& member : members_) heights[step_of(member)] = 0;
  parallel_for(std::ssize(heights), particles_->threads, [&](Index i) {
    auto& [step, height] = *std::next(heights.begin(), i);
    height = height_for(all, usual * std::exp2(step / kStepsPerDoubling), particles_->dimensions);
  });
  for (std::size_t i = 0; i < members_.size(); ++i) scores[i] /= heights[step_of(members_[i])];
}

void Model::settle(int most_rounds) {
  constexpr int kSetsPerJump = 50;
  // A search against the whole decides a set's pose alone, so it is worth more than one of a pair.
  constexpr double kEffort = 3;
  const auto place = [&](const auto& pairs) { return particles_->search(pairs, kEffort); };
  for (int round = 0; round < most_rounds; ++round) {
    const std::vector<Member> before = members_;
    std::vector<double> scores = take_turns(particles_->levelled, &Model::flat, place);
    allow_for_uncertainty(scores);
    particles_->judge.rate(scores, members_);
    Index jumps = 0;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const bool has_jumped = before[i].is_inlier != members_[i].is_inlier ||
                              (before[i].is_inlier && !is_near(members_[i], before[i].pose));
      jumps += has_jumped ? 1 : 0;
    }
    if (jumps <= std::ssize(members_) / kSetsPerJump) return;
  }
}

/// Whether a member lies within a sigma of `pose`, or of one of its symmetric twins.
bool Model::is_near(const Member& member, const Motion& pose) const {
  const Sketch& sketch = particles_->sketches[member.set];
  const Motion centre = Motion::shifting(sketch.centre);
  for (int copy = 0; copy < symmetry_; ++copy) {
    const Motion twin = symmetry_turn(copy, symmetry_) * pose * centre;
    if (twin.squared_gap(member.pose * centre, sketch.lever) < particles_->point_variance)
      return true;
  }
  return false;
}

void Model::impose(const Motion& frame, int symmetry) {
  move(frame);
  symmetry_ = symmetry;
}

void Model::finish() {
  // Once a set is on its peak, every localization should count alike.
  take_turns(particles_->sketches, &Model::whole,
             [&](const auto& pairs) { return particles_->polish(pairs); });
  if (symmetry_ > 1) return even_out(members_, particles_->sketches, symmetry_);
  move(principal_frame(sum_of(particles_->levelled, kNoFold, 512), particles_->dimensions));
}

void Model::move(const Motion& motion) {
  for (Member& member : members_) member.pose = motion * member.pose;
}

}  // namespace gpudist::fusion
