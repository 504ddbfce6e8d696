#include "fusion/registration/finder.hpp"

#include <algorithm>
#include <numbers>

#include "core/parallel.hpp"
#include "fusion/registration.hpp"
#include "fusion/registration/stage.hpp"

namespace gpudist::registration {
namespace {

using Rotations = std::vector<BasicMotion<float>>;

/// The search at an effort of 1.
struct Tuning {
  int survey_trials;
  int rotations_per_trial;
  int fine_trials;
  int survey_steps;
};

// Neighbouring rotations move a point at the radius by one or two cells. In 2D a climb from every
// one of them is cheap, and it catches the pairs whose votes mislead.
constexpr Tuning kPlanar{144, 1, 8, 6};
constexpr Tuning kSpatial{128, 48, 18, 10};

constexpr int kFineSteps = 24;
constexpr float kSurveyTolerance = 1e-3;
constexpr float kFineTolerance = 1e-5;

const Tuning& tuning_for(int dimensions) { return dimensions == 2 ? kPlanar : kSpatial; }

int scaled(int count, double factor) { return static_cast<int>(std::ceil(count * factor)); }

/// Evenly spread: in 3D, on the super-Fibonacci spiral of Alexa (CVPR 2022).
Rotations spread_rotations(int count, int dimensions) {
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr double kSecondRatio = 1.533751168755204;  // x^4 = x + 4
  Rotations rotations;
  rotations.reserve(count);
  for (int i = 0; i < count; ++i) {
    const double place = i + 0.5;
    const double inner = std::sqrt(place / count);
    const double outer = std::sqrt(1 - place / count);
    const double first = kTurn * place / std::numbers::sqrt2;
    const double second = kTurn * place / kSecondRatio;
    const Motion spiral{{inner * std::sin(first), inner * std::cos(first), outer * std::sin(second),
                         outer * std::cos(second)}};
    rotations.push_back(
        (dimensions == 2 ? Motion::turning({0, 0, kTurn * i / count}) : spiral).as<float>());
  }
  return rotations;
}

Trial trial_at(const Motion& pose, const SketchPair& sides) {
  const Motion centred =
      Motion::shifting(sides.a->centre).inverse() * pose * Motion::shifting(sides.b->centre);
  return {centred.as<float>(1 / sides.a->radius)};
}

Candidate candidate_from(const Trial& trial, const SketchPair& sides, int dimensions) {
  const Motion centred = trial.motion.as<double>(sides.a->radius);
  return {Motion::shifting(sides.a->centre) * centred * Motion::shifting(sides.b->centre).inverse(),
          trial.score / half_power(sides.a->fine.variance + sides.b->fine.variance, dimensions)};
}

}  // namespace

Finder::Finder(int dimensions, double effort, const Searcher& searcher)
    : dimensions_(dimensions), searcher_(searcher) {
  validate_effort(effort);
  const Tuning& tuning = tuning_for(dimensions);
  survey_trials_ = scaled(tuning.survey_trials, effort);
  fine_trials_ = scaled(tuning.fine_trials, effort);
  rotations_ = spread_rotations(survey_trials_ * tuning.rotations_per_trial, dimensions);
}

Index Finder::batch_size() const {
  // A fine trial may go on to a climb on the real cost, whose state is larger.
  const Index bytes_per_quest = 2 * kBytesOf<Trial> * survey_trials_ + kKiB * fine_trials_;
  // A batch cannot be interrupted, so more effort makes it smaller.
  const Index usual = Index{kSpatial.survey_trials} * kSpatial.rotations_per_trial;
  return std::clamp<Index>(std::min(searcher_.scratch_bytes / 2 / bytes_per_quest,
                                    searcher_.batch_pairs * usual / std::ssize(rotations_)),
                           1, searcher_.batch_pairs);
}

std::vector<std::vector<Candidate>> Finder::find(std::span<const SketchPair> sketch_pairs,
                                                 int most) const {
  const Index count = std::ssize(sketch_pairs);
  if (count == 0) return {};

  const Stage coarse(sketch_pairs, &Sketch::coarse, dimensions_);
  Batch survey =
      coarse.batch(survey_trials_, tuning_for(dimensions_).survey_steps, kSurveyTolerance);
  survey.rotations = rotations_;
  std::vector<Trial> surveyed(count * survey_trials_);
  searcher_.run(survey, surveyed);

  const Stage fine(sketch_pairs, &Sketch::fine, dimensions_);
  std::vector<Trial> climbed(count * fine_trials_);
  const auto part = [](std::vector<Trial>& trials, Index number, int each) {
    return std::span(trials).subspan(number * each, each);
  };
  parallel_for(count, searcher_.threads, [&](Index i) {
    const auto best = coarse.keep_distinct(i, part(surveyed, i, survey_trials_), fine_trials_);
    const std::span<Trial> starts = part(climbed, i, fine_trials_);
    std::ranges::fill(starts, best[0]);
    std::ranges::copy(best, starts.begin());
    if (sketch_pairs[i].hint) starts.back() = trial_at(*sketch_pairs[i].hint, sketch_pairs[i]);
  });
  searcher_.run(fine.batch(fine_trials_, kFineSteps, kFineTolerance), climbed);

  std::vector<std::vector<Candidate>> found(count);
  parallel_for(count, searcher_.threads, [&](Index i) {
    for (const Trial& trial : fine.keep_distinct(i, part(climbed, i, fine_trials_), most)) {
      found[i].push_back(candidate_from(trial, sketch_pairs[i], dimensions_));
    }
  });
  return found;
}

std::vector<Candidate> Finder::polish(std::span<const SketchPair> sketch_pairs) const {
  if (sketch_pairs.empty()) return {};
  std::vector<Trial> trials;
  for (const SketchPair& sides : sketch_pairs)
    trials.push_back(trial_at(sides.hint.value_or(Motion{}), sides));
  const Stage fine(sketch_pairs, &Sketch::fine, dimensions_);
  searcher_.run(fine.batch(1, kFineSteps, kFineTolerance), trials);
  std::vector<Candidate> found;
  for (const SketchPair& sides : sketch_pairs) {
    found.push_back(candidate_from(trials[found.size()], sides, dimensions_));
  }
  return found;
}

}  // namespace gpudist::registration
