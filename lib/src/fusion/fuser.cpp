// Registers some pairs, takes their consensus, and then for a few rounds registers each set to the
// fusion of the others. Sets take turns in *folds*: those of one fold meet the sum of all other
// folds, so no set is drawn to its own points and a round takes linear time.

#include "fusion/fuser.hpp"

#include <algorithm>
#include <utility>

#include "core/parallel.hpp"
#include "fusion/judge.hpp"
#include "fusion/registration/finder.hpp"
#include "gpudist/core/error.hpp"
#include "overlap/costs.hpp"

namespace gpudist {
namespace fusion {
namespace {

using registration::Cluster;
using registration::Finder;
using registration::Sketch;
using registration::SketchPair;

constexpr int kMostRounds = 8;
/// A search against the whole decides a set's pose alone, so it is worth more than one of a pair.
constexpr double kRoundEffort = 3;

/// How many later sets each set is paired with.
Index offsets_for(Index sets, double effort) {
  constexpr int kOffsets = 32;
  return std::min(sets / 2, static_cast<Index>(std::ceil(kOffsets * effort)));
}

/// All pairs of a few sets; otherwise each set with those at some evenly spread offsets, round a
/// circle. The first offset is 1, which joins them all.
std::vector<Alignment> chosen_pairs(std::span<const int> sets, double effort) {
  const Index count = std::ssize(sets);
  const Index offsets = offsets_for(count, effort);
  std::vector<Alignment> pairs;
  for (Index a = 0; a < count; ++a) {
    for (Index i = 0; i < offsets; ++i) {
      const Index offset = 1 + i * (count / 2) / offsets;
      if (2 * offset == count && a >= offset) continue;
      pairs.push_back({{sets[a], sets[(a + offset) % count]}});
    }
  }
  return pairs;
}

/// Checks the points.
std::vector<Sketch> sketches_of(const PointSets& sets, int threads) {
  overlap::Catalogue catalogue({overlap::reader_of(sets, {})});
  if (catalogue.points == 0) throw InputError("there are no points to fuse");
  catalogue.summarise_on_host(threads);
  catalogue.plan_sorting();
  return registration::sketches_of(catalogue, Formula::fusion2d, threads);
}

std::vector<Sketch> all_levelled(std::span<const Sketch> sketches, int dimensions, int threads) {
  std::vector<Sketch> result(sketches.size());
  parallel_for(std::ssize(sketches), threads,
               [&](Index set) { result[set] = levelled(sketches[set], dimensions); });
  return result;
}

class Fuser {
 public:
  Fuser(const Fusion& job, const registration::Searcher& searcher, const Progress& progress)
      : job_(job),
        dimensions_(job.sets.dimensions),
        searcher_(searcher),
        progress_(progress),
        sketches_(sketches_of(job.sets, searcher.threads)),
        levelled_(all_levelled(sketches_, dimensions_, searcher.threads)),
        judge_(job.sets, levelled_, searcher.threads) {
    for (int set = 0; set < std::ssize(sketches_); ++set) {
      if (!sketches_[set].empty()) members_.push_back(set);
    }
    registration::Weighted variances;
    for (const int set : judge_.eligible())
      variances.emplace_back(sketches_[set].point_variance, 1);
    point_variance_ = registration::quantile(variances, 0.5);
  }

  Fused run() {
    if (job_.pairs.empty()) {
      start_from(registered_pairs());
    } else {
      start_from(job_.pairs);
    }
    settle();
    if (job_.symmetry > 1) {
      const Sketch flat = levelled(whole_without(kNoFold, levelled_), dimensions_);
      move_all(symmetric_frame(flat, job_.symmetry, dimensions_, searcher_.threads));
      copies_ = job_.symmetry;
      settle();
    }
    polish();
    if (job_.symmetry > 1) {
      even_out(result_.poses, result_.inlier, sketches_, job_.symmetry);
    } else {
      move_all(principal_frame(whole_without(kNoFold, levelled_), dimensions_));
    }
    const Sketch whole = whole_without(kNoFold, sketches_);
    result_.radius = whole.radius + std::sqrt(registration::squared_distance(whole.centre, {}));
    result_.sigma = std::sqrt(point_variance_);
    return std::move(result_);
  }

 private:
  static constexpr int kFolds = 8;
  static constexpr int kNoFold = -1;

  /// The best peak of each pair.
  std::vector<registration::Candidate> search(std::span<const SketchPair> sketch_pairs,
                                              double effort) const {
    const Finder finder(dimensions_, effort, searcher_);
    std::vector<registration::Candidate> best;
    while (!sketch_pairs.empty()) {
      const auto batch =
          sketch_pairs.first(std::min<std::size_t>(sketch_pairs.size(), finder.batch_size()));
      for (const auto& found : finder.find(batch, 1)) best.push_back(found[0]);
      if (progress_) progress_(static_cast<double>(batch.size()));
      sketch_pairs = sketch_pairs.subspan(batch.size());
    }
    return best;
  }

  std::vector<Alignment> registered_pairs() const {
    std::vector<Alignment> pairs = chosen_pairs(judge_.eligible(), job_.effort);
    std::vector<SketchPair> sketch_pairs;
    sketch_pairs.reserve(pairs.size());
    for (const Alignment& each : pairs) {
      sketch_pairs.push_back({&levelled_[each.pair.a], &levelled_[each.pair.b]});
    }
    const auto found = search(sketch_pairs, job_.effort);
    for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i].pose = found[i].pose;
    return pairs;
  }

  void start_from(std::span<const Alignment> pairs) {
    const auto placed = consensus(pairs, sketches_, searcher_.threads);
    for (const std::optional<Motion>& pose : placed)
      result_.poses.push_back(pose.value_or(Motion{}));
    result_.fit.resize(placed.size());
    result_.inlier.resize(placed.size());
    for (const int set : judge_.eligible()) result_.inlier[set] = placed[set] ? 1 : 0;
    if (std::ranges::count(result_.inlier, 1) == 0) result_.inlier[judge_.eligible()[0]] = 1;
  }

  /// The fusion of the inliers outside a fold; of an even sample of them, if they are many.
  Sketch whole_without(int fold, const std::vector<Sketch>& sketches) const {
    constexpr Index kMostSampled = 1024;
    std::vector<int> sets;
    for (int i = 0; i < std::ssize(members_); ++i) {
      if (i % kFolds != fold && result_.inlier[members_[i]] != 0) sets.push_back(members_[i]);
    }
    std::vector<Cluster> clusters;
    const auto add = [&](const Sketch& sketch, const Motion& pose) {
      for (const auto& [at, variance, mass] : sketch.fine.clusters) {
        clusters.push_back({pose(at), variance, mass});
      }
    };
    const Index taken = std::min(std::ssize(sets), kMostSampled);
    for (Index i = 0; i < taken; ++i) {
      const int set = sets[i * sets.size() / taken];
      add(sketches[set], result_.poses[set]);
    }
    Sketch whole = sketch_of(std::exchange(clusters, {}), point_variance_, dimensions_);
    if (copies_ == 1) return whole;
    for (int copy = 0; copy < copies_; ++copy) add(whole, symmetry_turn(copy, copies_));
    return sketch_of(std::move(clusters), point_variance_, dimensions_);
  }

  /// Moves each fold in turn to where `place(pairs)` puts it, and returns each set's score.
  template <class Place>
  std::vector<double> take_turns(const std::vector<Sketch>& sketches, Place place) {
    std::vector<double> scores(sketches.size());
    if (members_.size() == 1) return scores;
    for (int fold = 0; fold < std::min<Index>(kFolds, std::ssize(members_)); ++fold) {
      Sketch others = whole_without(fold, sketches);
      // The only inliers are in this fold, and have nothing to meet but themselves.
      if (others.empty()) others = whole_without(kNoFold, sketches);
      std::vector<SketchPair> sketch_pairs;
      for (std::size_t i = fold; i < members_.size(); i += kFolds) {
        sketch_pairs.push_back({&others, &sketches[members_[i]], result_.poses[members_[i]]});
      }
      std::size_t member = fold;
      for (const auto& [pose, score] : place(sketch_pairs)) {
        result_.poses[members_[member]] = pose;
        scores[members_[member]] = score;
        member += kFolds;
      }
    }
    return scores;
  }

  /// Global searches, until hardly a set changes its peak.
  void settle() {
    constexpr int kSetsPerJump = 50;
    const double effort = std::min(kRoundEffort * job_.effort, kMostEffort);
    for (int round = 0; round < kMostRounds; ++round) {
      const Fused before = result_;
      const auto place = [&](const auto& sketch_pairs) { return search(sketch_pairs, effort); };
      judge_.rate(take_turns(levelled_, place), result_);
      const Index jumps = std::ranges::count_if(members_, [&](int set) {
        return before.inlier[set] != result_.inlier[set] ||
               (before.inlier[set] != 0 && !is_near(set, before.poses[set]));
      });
      if (jumps <= std::ssize(members_) / kSetsPerJump) return;
    }
  }

  /// Whether a set lies within a sigma of `pose`, or of one of its symmetric twins.
  bool is_near(int set, const Motion& pose) const {
    const Motion centre = Motion::shifting(sketches_[set].centre);
    for (int copy = 0; copy < copies_; ++copy) {
      const Motion twin = symmetry_turn(copy, copies_) * pose * centre;
      if (twin.squared_gap(result_.poses[set] * centre, sketches_[set].lever) < point_variance_) {
        return true;
      }
    }
    return false;
  }

  /// Once a set is on its peak, every localization should count alike.
  void polish() {
    const Finder finder(dimensions_, kLeastEffort, searcher_);
    take_turns(sketches_, [&](const auto& sketch_pairs) { return finder.polish(sketch_pairs); });
  }

  void move_all(const Motion& motion) {
    for (const int set : members_) result_.poses[set] = motion * result_.poses[set];
  }

  const Fusion& job_;
  int dimensions_;
  const registration::Searcher& searcher_;
  const Progress& progress_;
  std::vector<Sketch> sketches_;
  std::vector<Sketch> levelled_;
  Judge judge_;
  std::vector<int> members_;  ///< the sets that have points
  double point_variance_ = 0;
  int copies_ = 1;  ///< of each set in the fusion that the others meet
  Fused result_;
};

}  // namespace

Fused run(const Fusion& job, const registration::Searcher& searcher, const Progress& progress) {
  if (job.symmetry < 1 || job.symmetry > kMostSymmetry) {
    throw InputError("the symmetry must be from 1 to ", kMostSymmetry, ", not ", job.symmetry);
  }
  validate_effort(job.effort);
  for (const Alignment& given : job.pairs) validate_pair(given.pair, job.sets.sets());
  return Fuser(job, searcher, progress).run();
}

}  // namespace fusion

Index searches_in(const Fusion& job) {
  const Index sets = job.sets.sets();
  const Index pairs = std::min(sets * fusion::offsets_for(sets, job.effort), sets * (sets - 1) / 2);
  return (job.pairs.empty() ? pairs : 0) + fusion::kMostRounds * sets * (job.symmetry > 1 ? 2 : 1);
}

}  // namespace gpudist
