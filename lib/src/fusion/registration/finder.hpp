#pragma once

#include <optional>

#include "fusion/registration/search.hpp"
#include "fusion/registration/sketch.hpp"

namespace gpudist::registration {

/// Two sketches that are not empty. Poses take b's coordinates to a's.
struct SketchPair {
  const Sketch* a = nullptr;
  const Sketch* b = nullptr;
  std::optional<Motion> hint;  ///< a pose that is tried whatever the votes say
};

struct Candidate {
  Motion pose;
  double score = 0;  ///< the overlap of the two sketches, each scaled to a mass of 1
};

/// The global search: a survey of many rotations on the coarse sketches, then climbs on the fine
/// ones from the best distinct results.
class Finder {
 public:
  /// Throws InputError for an effort out of range.
  Finder(int dimensions, double effort, const Searcher& searcher);

  /// How many pairs to hand over at a time.
  Index batch_size() const;

  /// From 1 to `most` distinct peaks for each pair, the best first.
  std::vector<std::vector<Candidate>> find(std::span<const SketchPair> sketch_pairs,
                                           int most) const;

  /// The peak nearest to each pair's hint.
  std::vector<Candidate> polish(std::span<const SketchPair> sketch_pairs) const;

 private:
  int dimensions_;
  const Searcher& searcher_;
  int survey_trials_;
  int fine_trials_;
  std::vector<BasicMotion<float>> rotations_;
};

}  // namespace gpudist::registration
