#include "fusion/registration/stage.hpp"

#include <algorithm>

namespace gpudist::registration {
namespace {

/// Keeps the kernels' single precision in range, however unlike two sets are.
float bounded(double value) { return static_cast<float>(std::clamp(value, 1e-12, 1e12)); }

/// The grid of shifts spans a few radii of the larger sketch, unless its blobs are wider than that
/// makes the cells.
double cell_for(const Sketch& a, const Sketch& b, int dimensions) {
  const double in_radii = dimensions == 2 ? 2.6 / Ballot<2>::kSide : 2.0 / Ballot<3>::kSide;
  return std::max(in_radii * std::max(a.radius, b.radius),
                  std::sqrt(a.coarse.variance + b.coarse.variance) / 2);
}

}  // namespace

Stage::Stage(std::span<const SketchPair> sketch_pairs, Layer Sketch::*layer, int dimensions)
    : layer_(layer), dimensions_(dimensions) {
  pairs_.reserve(sketch_pairs.size());
  for (const SketchPair& sides : sketch_pairs) pairs_.push_back(pack(*sides.a, *sides.b));
}

std::span<Trial> Stage::keep_distinct(Index number, std::span<Trial> trials, int most) const {
  const PackedPair& pair = pairs_[number];
  std::ranges::stable_sort(trials, std::greater(), &Trial::score);
  int kept = 0;
  for (const Trial& trial : trials) {
    const auto is_same = [&](const Trial& other) {
      return trial.motion.squared_gap(other.motion, pair.lever) < pair.variance / 2;
    };
    if (kept < most && std::ranges::none_of(trials.first(kept), is_same)) trials[kept++] = trial;
  }
  return trials.first(kept);
}

PackedPair Stage::pack(const Sketch& a, const Sketch& b) {
  const double area = a.radius * a.radius;
  const double variance = (a.*layer_).variance + (b.*layer_).variance;
  const double cell = cell_for(a, b, dimensions_);
  PackedPair pair{.first_a = first_blob(a),
                  .a_count = static_cast<int>((a.*layer_).clusters.size()),
                  .first_b = first_blob(b),
                  .b_count = static_cast<int>((b.*layer_).clusters.size()),
                  .b_scale = bounded(b.radius / a.radius),
                  .lever = bounded(b.lever / a.radius),
                  .variance = bounded(variance / area),
                  .cell = bounded(cell / a.radius)};
  // The survey sees peaks as wide as its cells, and the climbs narrow them from there.
  const double survey_variance = std::max(a.coarse.variance + b.coarse.variance, cell * cell / 2);
  if (layer_ == &Sketch::coarse) {
    pair.first_blur = bounded((survey_variance - variance) / area);
  } else if (const double excess = survey_variance / kBlurFade / variance; excess > 1) {
    pair.first_blur = bounded(survey_variance / kBlurFade / area);
    pair.stages = 1 + static_cast<int>(std::ceil(std::log(excess) / std::log(kBlurFade)));
  }
  return pair;
}

int Stage::first_blob(const Sketch& sketch) {
  const auto [entry, is_new] = firsts_.emplace(&sketch, static_cast<int>(blobs_.size()));
  if (is_new) add_blobs(sketch);
  return entry->second;
}

void Stage::add_blobs(const Sketch& sketch) {
  const Layer& layer = sketch.*layer_;
  // A blob much wider than the rest says less about the shift.
  const auto height = [&](const Cluster& cluster) {
    return cluster.mass / half_power(4 + cluster.variance / layer.variance, dimensions_);
  };
  double masses = 0;
  double heights = 0;
  for (const Cluster& cluster : layer.clusters) {
    masses += cluster.mass;
    heights += height(cluster);
  }
  for (const Cluster& cluster : layer.clusters) {
    Blob& blob = blobs_.emplace_back();
    for (int i = 0; i < 3; ++i) {
      const double place = (cluster.at[i] - sketch.centre[i]) / sketch.radius;
      blob.at[i] = static_cast<float>(std::clamp(place, -1e6, 1e6));
    }
    blob.variance = bounded(cluster.variance / (sketch.radius * sketch.radius));
    blob.mass = static_cast<float>(cluster.mass / masses);
    blob.votes = std::lround(height(cluster) / heights * (kMostVotes - kMostVoters));
  }
}

}  // namespace gpudist::registration
