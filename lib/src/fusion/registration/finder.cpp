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

Trial trial_at(const Motion& pose, const SketchPair& quest) {
  const Motion centred =
      Motion::shifting(quest.a->centre).inverse() * pose * Motion::shifting(quest.b->centre);
  return {centred.as<float>(1 / quest.a->radius)};
}

Candidate candidate_from(const Trial& trial, const SketchPair& quest, int dimensions) {
  const Motion centred = trial.motion.as<double>(quest.a->radius);
  return {Motion::shifting(quest.a->centre) * centred * Motion::shifting(quest.b->centre).inverse(),
          trial.score / half_power(quest.a->fine.variance + quest.b->fine.variance, dimensions)};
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
  return std::clamp<Index>(searcher_.scratch_bytes / 2 / bytes_per_quest, 1, searcher_.batch_pairs);
}

std::vector<std::vector<Candidate>> Finder::find(std::span<const SketchPair> quests, int most) const {
  const Index count = std::ssize(quests);
  if (count == 0) return {};

  const Stage coarse(quests, &Sketch::coarse, dimensions_);
  Batch survey =
      coarse.batch(survey_trials_, tuning_for(dimensions_).survey_steps, kSurveyTolerance);
  survey.rotations = rotations_;
  std::vector<Trial> surveyed(count * survey_trials_);
  searcher_.run(survey, surveyed);

  const Stage fine(quests, &Sketch::fine, dimensions_);
  std::vector<Trial> climbed(count * fine_trials_);
  const auto part = [](std::vector<Trial>& trials, Index quest, int each) {
    return std::span(trials).subspan(quest * each, each);
  };
  parallel_for(count, searcher_.threads, [&](Index i) {
    const auto best = coarse.keep_distinct(i, part(surveyed, i, survey_trials_), fine_trials_);
    const std::span<Trial> starts = part(climbed, i, fine_trials_);
    std::ranges::fill(starts, best[0]);
    std::ranges::copy(best, starts.begin());
    if (quests[i].hint) starts.back() = trial_at(*quests[i].hint, quests[i]);
  });
  searcher_.run(fine.batch(fine_trials_, kFineSteps, kFineTolerance), climbed);

  std::vector<std::vector<Candidate>> found(count);
  parallel_for(count, searcher_.threads, [&](Index i) {
    for (const Trial& trial : fine.keep_distinct(i, part(climbed, i, fine_trials_), most)) {
      found[i].push_back(candidate_from(trial, quests[i], dimensions_));
    }
  });
  return found;
}

std::vector<Candidate> Finder::polish(std::span<const SketchPair> quests) const {
  if (quests.empty()) return {};
  std::vector<Trial> trials;
  for (const SketchPair& quest : quests)
    trials.push_back(trial_at(quest.hint.value_or(Motion{}), quest));
  const Stage fine(quests, &Sketch::fine, dimensions_);
  searcher_.run(fine.batch(1, kFineSteps, kFineTolerance), trials);
  std::vector<Candidate> found;
  for (const SketchPair& quest : quests) {
    found.push_back(candidate_from(trials[found.size()], quest, dimensions_));
  }
  return found;
}

}  // namespace gpudist::registration
