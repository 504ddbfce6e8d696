// Searches on sketches, then climbs the real cost from the best few peaks. All climbs of a batch of
// pairs advance together, one evaluation of each at a time.

#include "fusion/registration/refinement.hpp"

#include "core/parallel.hpp"
#include "fusion/registration/fields.hpp"
#include "fusion/registration/finder.hpp"
#include "gpudist/core/error.hpp"
#include "overlap/pipeline.hpp"

namespace gpudist::registration {
namespace {

/// The climbs of one batch of pairs.
template <int kDimensions>
class Ascent {
 public:
  Ascent(std::span<Alignment> results, const std::vector<Sketch>& sketches)
      : results_(results), sketches_(sketches) {}

  void add(Index result, const Motion& start) {
    const Sketch& a = sketches_[results_[result].pair.a];
    const Sketch& b = sketches_[results_[result].pair.b];
    // Both the points' scatter about a site and their uncertainty widen the peak.
    const double width = std::sqrt(2 * (a.point_variance + b.point_variance));
    results_[result].pose = start;
    climbs_.push_back({result, &b, {start * Motion::shifting(b.centre), width, b.lever}});
  }

  /// Leaves each pair's best pose in its result.
  void run(OverlapSettings settings, const overlap::Catalogue& catalogue,
           const overlap::Engine& engine, int threads) {
    constexpr int kMostSteps = 50;
    settings.precision = Precision::float32;
    settings.dense = false;
    std::vector<overlap::Request> requests;
    for (int step = 0; step < kMostSteps && !climbs_.empty(); ++step) {
      requests.resize(climbs_.size());
      for_each_climb(threads, [&](Index i) { requests[i] = request_of(climbs_[i]); });
      const auto sums = overlap::sum_terms(requests, true, settings, catalogue, engine);
      for_each_climb(threads, [&](Index i) {
        climbs_[i].climber.report(slope_of(sums[i], climbs_[i], requests[i].pose));
      });
      retire(step);
    }
  }

 private:
  struct Climb {
    Index result;
    const Sketch* b;
    Climber<double, kDimensions> climber;  ///< moves b from its centre
  };

  static Motion in_file_coordinates(const Motion& from_centre, const Sketch& b) {
    return from_centre * Motion::shifting(b.centre).inverse();
  }

  template <class Body>
  void for_each_climb(int threads, Body body) const {
    constexpr Index kChunk = 512;
    const Index count = std::ssize(climbs_);
    parallel_for(divide_up(count, kChunk), threads, [&](Index chunk) {
      for (Index i = chunk * kChunk; i < std::min(count, (chunk + 1) * kChunk); ++i) body(i);
    });
  }

  overlap::Request request_of(const Climb& climb) const {
    const SetPair pair = results_[climb.result].pair;
    const Motion motion = in_file_coordinates(climb.climber.probe(), *climb.b);
    return {pair.a, pair.b, Pose::from_row(motion.row(kDimensions))};
  }

  /// The sums' rotation is about b's origin, and the climber's about b's centre.
  static Slope<double> slope_of(const overlap::Sums& sums, const Climb& climb, const Pose& pose) {
    constexpr int kTurns = gradient_columns(kDimensions) - kDimensions;
    Slope<double> slope{sums[0]};
    std::copy_n(&sums[1], kTurns, slope.torque.end() - kTurns);
    std::copy_n(&sums[1 + kTurns], kDimensions, slope.force.begin());
    Motion::Vector arm = climb.climber.probe().shift;
    for (int i = 0; i < 3; ++i) arm[i] -= pose.shift[i];
    const Motion::Vector carried = Motion::cross(arm, slope.force);
    for (int i = 0; i < 3; ++i) slope.torque[i] -= carried[i];
    return slope;
  }

  /// Ends the climbs that have arrived, or that cannot catch up with their pair's best.
  void retire(int step) {
    constexpr double kTolerance = 1e-7;
    constexpr double kDoubt = 0.04;  // in a climb's promise, before it has learnt the curvature
    for (const auto& [result, b, climber] : climbs_) {
      if (climber.cost() <= results_[result].cost) continue;
      results_[result].cost = climber.cost();
      results_[result].pose = in_file_coordinates(climber.best(), *b);
    }
    std::erase_if(climbs_, [&](const Climb& climb) {
      const double promise = climb.climber.promise();
      const double hope = climb.climber.cost() * (1 + 8 * promise + kDoubt / (1 + step));
      return !(promise > kTolerance) || hope < results_[climb.result].cost;
    });
  }

  std::span<Alignment> results_;
  const std::vector<Sketch>& sketches_;
  std::vector<Climb> climbs_;
};

template <int kDimensions>
void align(std::span<Alignment> results, const Registration& job, const Finder& finder,
           const std::vector<Sketch>& sketches, const overlap::Catalogue& catalogue,
           const overlap::Engine& engine, int threads) {
  // A sketch's peaks are within a few percent of the real ones.
  constexpr double kLeastShareOfBest = 0.85;
  constexpr int kFinalists = 2 * kDimensions;
  const int finalists = static_cast<int>(std::ceil(kFinalists * job.effort));
  std::vector<SketchPair> sketch_pairs;
  std::vector<Index> owners;
  for (Index i = 0; i < std::ssize(results); ++i) {
    const SketchPair sides{&sketches[results[i].pair.a], &sketches[results[i].pair.b]};
    if (sides.a->empty() || sides.b->empty()) continue;
    sketch_pairs.push_back(sides);
    owners.push_back(i);
  }
  const std::vector<std::vector<Candidate>> found = finder.find(sketch_pairs, finalists);
  Ascent<kDimensions> ascent(results, sketches);
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const auto& [pose, score] : found[i]) {
      if (score >= kLeastShareOfBest * found[i][0].score) ascent.add(owners[i], pose);
    }
  }
  std::vector<std::optional<Motion>> matched(sketch_pairs.size());
  parallel_for(std::ssize(matched), threads, [&](Index i) {
    matched[i] = pose_of_fields(*sketch_pairs[i].a, *sketch_pairs[i].b, kDimensions, job.effort);
  });
  for (std::size_t i = 0; i < matched.size(); ++i) {
    if (matched[i]) ascent.add(owners[i], *matched[i]);
  }
  ascent.run(job.settings, catalogue, engine, threads);
}

}  // namespace

overlap::Catalogue catalogue_of(const Registration& job) {
  std::vector<overlap::PointReader> inputs{overlap::reader_of(job.sets, job.settings)};
  if (job.more_sets) {
    inputs.push_back(overlap::reader_of(*job.more_sets, job.settings));
    if (job.more_sets->dimensions != job.sets.dimensions) {
      throw InputError("sets in 2D cannot be registered with sets in 3D");
    }
  }
  return overlap::Catalogue(std::move(inputs));
}

void run(const Registration& job, const overlap::Catalogue& catalogue,
         const overlap::Engine& engine, const Searcher& searcher, const AlignmentSink& sink,
         const Progress& progress) {
  const int dimensions = catalogue.dimensions();
  const Finder finder(dimensions, job.effort, searcher);
  const auto sketches = sketches_of(catalogue, job.settings.formula, searcher.threads);
  std::vector<Alignment> results;
  std::size_t costed = 0;
  overlap::Pipeline costs(job.settings, catalogue, engine, false,
                          [&](const overlap::Request& /*request*/, const overlap::Sums& sums) {
                            results[costed++].cost = sums[0];
                          });
  for (Index first = 0; first < job.pairs.size(); first += finder.batch_size()) {
    results.clear();
    for (Index i = first; i < std::min(job.pairs.size(), first + finder.batch_size()); ++i) {
      validate_pair(job.pairs[i], std::ssize(sketches));
      results.push_back({job.pairs[i]});
    }
    (dimensions == 2 ? align<2> : align<3>)(results, job, finder, sketches, catalogue, engine,
                                            searcher.threads);
    costed = 0;
    for (const auto& [pair, pose, cost] : results) {
      costs.add({pair.a, pair.b, Pose::from_row(pose.row(dimensions))});
    }
    costs.flush();
    sink(results);
    if (progress) progress(static_cast<double>(results.size()));
  }
}

}  // namespace gpudist::registration
