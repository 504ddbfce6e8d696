// The likenesses of pairs split the particles into groups, too many rather than too few: particles
// are also alike for having the same gaps. Each group is fused. Two groups stay apart only if each
// has sites that the other lacks, however faint.

#include "fusion/classes.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "core/parallel.hpp"
#include "fusion/model.hpp"
#include "fusion/spectral_groups.hpp"

namespace gpudist::fusion {
namespace {

/// The score of a sketch against itself.
std::vector<double> self_scores(const Particles& particles, std::span<const Sketch> sketches) {
  std::vector<SketchPair> sketch_pairs;
  for (const Sketch& sketch : sketches) sketch_pairs.push_back({&sketch, &sketch});
  std::vector<double> scores;
  for (const Candidate& each : particles.polish(sketch_pairs)) scores.push_back(each.score);
  return scores;
}

/// Some groups' fusions, and their inliers' likeness to each.
class Comparison {
 public:
  Comparison(Particles& particles, std::span<const Group> groups) : inliers_(groups.size()) {
    constexpr Index kMostMembers = 40;
    std::vector<Model> models;
    for (const Group& group : groups) {
      models.emplace_back(particles, evenly(group, kMostMembers)).settle(1);
    }
    // Each group's whole, and then the same without each fold.
    constexpr int kViews = 1 + Model::kFolds;
    std::vector<Sketch> flats(groups.size() * kViews);
    parallel_for(std::ssize(flats), particles.threads, [&](Index i) {
      flats[i] = models[i / kViews].flat(static_cast<int>(i % kViews) - 1);
    });
    std::vector<SketchPair> sketch_pairs;
    for (std::size_t own = 0; own < groups.size(); ++own) {
      classes.push_back({models[own].typical(), std::ssize(groups[own])});
      const std::vector<Member>& members = models[own].members();
      for (std::size_t i = 0; i < members.size(); ++i) {
        if (!members[i].is_inlier) continue;
        inliers_[own].push_back(std::ssize(sketch_pairs));
        for (std::size_t other = 0; other < groups.size(); ++other) {
          const std::size_t view = other * kViews + (other == own ? 1 + i % Model::kFolds : 0);
          sketch_pairs.push_back({&flats[view], &particles.levelled[members[i].set]});
        }
      }
    }
    const std::vector<Candidate> found = particles.search(sketch_pairs);
    const std::vector<double> heights = self_scores(particles, flats);
    // By its mass, a fusion of crowded sites seems to cover less; by its height, one of few
    // particles does. Their geometric mean favours neither.
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Sketch* flat = sketch_pairs[i].a;
      covers_.push_back(found[i].score *
                        std::sqrt(flat->fine.mass() / heights[flat - flats.data()]));
    }
  }

  /// How much of their sites the particles of two groups find in the other's fusion, as a share of
  /// what they find in their own. Groups are alike if either finds nearly all, as it does in a
  /// fusion that only has more.
  double likeness(std::size_t a, std::size_t b) const {
    // Misplaced members add this much to a fusion.
    constexpr double kGhosts = 0.04;
    const std::array shares{share(a, b), share(b, a)};
    return std::max(std::midpoint(shares[0], shares[1]), std::ranges::max(shares) - kGhosts);
  }

  std::vector<Prototype> classes;

 private:
  double share(std::size_t own, std::size_t other) const {
    Mean loss;
    for (const Index first : inliers_[own]) {
      const double here = covers_[first + own];
      const double there = covers_[first + other];
      loss.add(2 * (here - there) / (here + there));
    }
    return 1 - loss.value() + 2 * loss.error();
  }

  std::vector<std::vector<Index>> inliers_;  ///< where the covers of each start
  std::vector<double> covers_;
};

/// Joins the most alike, by complete linkage, so that a group of junk cannot bridge two structures.
/// Returns the numbers of the groups in each class.
std::vector<std::vector<std::size_t>> joined(const Comparison& comparison,
                                             std::optional<int> wanted, double most_likeness) {
  std::vector<std::vector<std::size_t>> classes;
  for (std::size_t group = 0; group < comparison.classes.size(); ++group)
    classes.push_back({group});
  while (std::ssize(classes) > wanted.value_or(1)) {
    std::tuple<double, std::size_t, std::size_t> best{-HUGE_VAL, 0, 1};
    for (std::size_t a = 0; a < classes.size(); ++a) {
      for (std::size_t b = a + 1; b < classes.size(); ++b) {
        double least = HUGE_VAL;
        for (const std::size_t one : classes[a]) {
          for (const std::size_t other : classes[b])
            least = std::min(least, comparison.likeness(one, other));
        }
        best = std::max(best, std::tuple(least, a, b));
      }
    }
    const auto [likeness, a, b] = best;
    if (!wanted && likeness < most_likeness) break;
    std::ranges::copy(classes[b], std::back_inserter(classes[a]));
    classes.erase(classes.begin() + static_cast<Index>(b));
  }
  return classes;
}

/// The group of a class that is least like any of another's, and so has the fewest of its members.
std::size_t purest(const Comparison& comparison, const std::vector<std::size_t>& own) {
  std::pair<double, std::size_t> best{HUGE_VAL, own[0]};
  for (const std::size_t group : own) {
    for (std::size_t other = 0; other < comparison.classes.size(); ++other) {
      if (std::ranges::count(own, other) == 0)
        best = std::min(best, {comparison.likeness(group, other), group});
    }
  }
  return best.second;
}

}  // namespace

std::vector<Prototype> find_classes(Particles& particles, std::optional<int> wanted) {
  constexpr Index kMostSorted = 192;
  constexpr std::size_t kFewestMembers = 4;
  constexpr double kMostLikeness = 0.93;
  // The first groups are mixed, so those that may differ are sorted again before they are judged.
  constexpr double kDoubtfulLikeness = 0.96;
  constexpr int kDoubtfulRounds = 2;
  const Group& eligible = particles.judge.eligible();
  const std::vector<Alignment> pairs = particles.pairs_among(eligible, kPartners);
  if (wanted == 1) return {};
  std::vector<Group> groups = spectral_groups(pairs, wanted.value_or(1));
  const auto is_small = [&](const Group& group) {
    return group.size() < (wanted ? 1 : kFewestMembers);
  };
  const Group sample = evenly(eligible, kMostSorted);
  for (int round = 1;; ++round) {
    std::erase_if(groups, is_small);
    if (groups.size() < 2) return {};
    Comparison comparison(particles, groups);
    auto classes = joined(comparison, wanted, kMostLikeness);
    if (round > 1 && classes.size() == groups.size()) return std::move(comparison.classes);
    if (round <= kDoubtfulRounds && classes.size() == 1)
      classes = joined(comparison, wanted, kDoubtfulLikeness);
    if (classes.size() == 1) return {};
    std::vector<Prototype> fusions;
    fusions.reserve(classes.size());
    for (const auto& parts : classes)
      fusions.push_back(comparison.classes[purest(comparison, parts)]);
    std::vector<Group> next = sort_into(particles, fusions, sample);
    // A class that was asked for keeps its members, if it would be left without any.
    for (std::size_t k = 0; wanted && k < next.size(); ++k) {
      if (next[k].empty()) next[k] = groups[classes[k][0]];
    }
    groups = std::move(next);
  }
}

std::vector<Group> sort_into(const Particles& particles, std::span<const Prototype> classes,
                             const Group& sets) {
  // A particle that lacks the telling sites most likely belongs to the larger class.
  constexpr double kPriorPower = 0.025;
  if (classes.size() < 2) return {sets};
  std::vector<Sketch> sketches;
  for (const Prototype& each : classes) sketches.push_back(each.sketch);
  std::vector<SketchPair> sketch_pairs;
  for (const int set : sets) {
    for (const Sketch& flat : sketches) sketch_pairs.push_back({&flat, &particles.levelled[set]});
  }
  const std::vector<Candidate> found = particles.search(sketch_pairs);
  const std::vector<double> own = self_scores(particles, sketches);
  std::vector<Group> groups(classes.size());
  std::vector<double> cosines(classes.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    for (std::size_t k = 0; k < classes.size(); ++k)
      cosines[k] = found[i * classes.size() + k].score / std::sqrt(own[k]) *
                   std::pow(classes[k].members, kPriorPower);
    groups[std::ranges::max_element(cosines) - cosines.begin()].push_back(sets[i]);
  }
  return groups;
}

}  // namespace gpudist::fusion
