// Each placed partner of a set proposes a pose for it. Right proposals agree and wrong ones
// scatter, so the set takes the mean of the densest cluster. Sweeps over all sets spread and
// sharpen the agreement. Unlike a least-squares or spectral average, this never blends the several
// right poses of a symmetric structure into a wrong one.

#include "fusion/model.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gpudist::fusion {
namespace {

using Poses = std::vector<std::optional<Motion>>;

/// Here all poses move a set from its centre.
struct Link {
  int partner;
  Motion to_partner;
};

/// The proposals for one set.
class Poll {
 public:
  Poll(const std::vector<Link>& links, const Poses& poses, const Sketch& sketch)
      : lever_(std::max(sketch.lever, sketch.radius / 2)) {
    for (const auto& [partner, to_partner] : links) {
      if (poses[partner]) proposals_.push_back(*poses[partner] * to_partner);
    }
  }

  bool empty() const { return proposals_.empty(); }

  double support(const Motion& pose) const {
    double sum = 0;
    for (const Motion& proposal : proposals_) sum += agreement(pose, proposal);
    return sum;
  }

  /// Only some proposals are tried as the cluster's middle, and others in the next sweep.
  Motion winner(const std::optional<Motion>& current, int sweep) const {
    constexpr Index kMostTried = 32;
    Motion best = current.value_or(proposals_[0]);
    double most = support(best);
    const Index stride = divide_up(std::ssize(proposals_), kMostTried);
    for (Index i = sweep % stride; i < std::ssize(proposals_); i += stride) {
      // Two proposals support each other equally, and rounding must not choose between them.
      if (const double votes = support(proposals_[i]); votes > most + 1e-3) {
        most = votes;
        best = proposals_[i];
      }
    }
    return mean_near(best);
  }

 private:
  double agreement(const Motion& pose, const Motion& proposal) const {
    constexpr double kTolerance = 0.25;  // in levers
    const double gap =
        pose.squared_gap(proposal, lever_) / (kTolerance * kTolerance * lever_ * lever_);
    return gap < 1 ? (1 - gap) * (1 - gap) : 0;
  }

  Motion mean_near(const Motion& pose) const {
    Motion mean{{0, 0, 0, 0}};
    const double total = support(pose);
    if (total == 0) return pose;
    for (const Motion& proposal : proposals_) {
      const double weight = agreement(pose, proposal) / total;
      const double signed_weight = std::copysign(weight, pose.likeness(proposal));
      for (int i = 0; i < 4; ++i) mean.quaternion[i] += signed_weight * proposal.quaternion[i];
      for (int i = 0; i < 3; ++i) mean.shift[i] += weight * proposal.shift[i];
    }
    return mean.normalised();
  }

  double lever_;
  std::vector<Motion> proposals_;
};

struct Outcome {
  Poses poses;
  double support = 0;
};

Outcome grow_from(int seed, const std::vector<std::vector<Link>>& links,
                  std::span<const Sketch> sketches) {
  constexpr int kLeastSweeps = 8;
  Outcome outcome{Poses(links.size())};
  Poses& poses = outcome.poses;
  poses[seed] = Motion{};
  for (const auto& [partner, to_partner] : links[seed]) poses[partner] = to_partner.inverse();
  bool has_spread = true;
  for (int sweep = 0; sweep < kLeastSweeps || has_spread; ++sweep) {
    has_spread = false;
    outcome.support = 0;
    for (std::size_t set = 0; set < links.size(); ++set) {
      const Poll poll(links[set], poses, sketches[set]);
      if (poll.empty()) continue;
      has_spread = has_spread || !poses[set];
      const Motion winner = poll.winner(poses[set], sweep);
      outcome.support += poll.support(winner);
      poses[set] = winner;
    }
  }
  return outcome;
}

}  // namespace

Poses consensus(std::span<const Alignment> pairs, std::span<const Sketch> sketches, int threads) {
  // A seed that is itself junk leads nowhere, so several are tried.
  constexpr Index kMostSeeds = 6;
  std::vector<std::vector<Link>> links(sketches.size());
  for (const auto& [pair, pose, cost] : pairs) {
    const Sketch& a = sketches[pair.a];
    const Sketch& b = sketches[pair.b];
    if (pair.a == pair.b || a.empty() || b.empty()) continue;
    const Motion centred = Motion::shifting(a.centre).inverse() * pose * Motion::shifting(b.centre);
    links[pair.b].push_back({pair.a, centred});
    links[pair.a].push_back({pair.b, centred.inverse()});
  }
  std::vector<int> linked;
  for (int set = 0; set < std::ssize(links); ++set) {
    if (!links[set].empty()) linked.push_back(set);
  }
  if (linked.empty()) return Poses(sketches.size());

  std::vector<Outcome> outcomes(std::min(kMostSeeds, std::ssize(linked)));
  parallel_for(std::ssize(outcomes), threads, [&](Index i) {
    outcomes[i] = grow_from(linked[i * linked.size() / outcomes.size()], links, sketches);
  });
  // Seeds that reach the same agreement differ by rounding, and the first of them wins.
  const double most = std::ranges::max(outcomes, {}, &Outcome::support).support;
  Poses poses = std::ranges::find_if(outcomes, [&](const Outcome& outcome) {
                  return outcome.support >= 0.99 * most;
                })->poses;
  for (std::size_t set = 0; set < poses.size(); ++set) {
    std::optional<Motion>& pose = poses[set];
    if (pose) pose = *pose * Motion::shifting(sketches[set].centre).inverse();
  }
  return poses;
}

}  // namespace gpudist::fusion
