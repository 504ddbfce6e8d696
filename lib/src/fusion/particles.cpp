#include "fusion/particles.hpp"

#include "core/parallel.hpp"
#include "gpudist/core/error.hpp"
#include "overlap/costs.hpp"

namespace gpudist::fusion {
namespace {

using registration::Finder;

std::vector<Sketch> checked_sketches(const PointSets& sets, int threads) {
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

double typical_variance(std::span<const Sketch> sketches, std::span<const int> sets) {
  Weighted variances;
  for (const int set : sets) variances.emplace_back(sketches[set].point_variance, 1);
  return quantile(variances, 0.5);
}

/// All pairs of a few sets; otherwise each set with those at some evenly spread offsets, round a
/// circle. The first offset is 1, which joins them all.
std::vector<Alignment> circle_of_pairs(std::span<const int> sets, Index offsets) {
  const Index count = std::ssize(sets);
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

}  // namespace

Particles::Particles(const Fusion& fusion, const registration::Searcher& searcher,
                     const Progress& progress)
    : job(fusion),
      dimensions(job.sets.dimensions),
      threads(searcher.threads),
      sketches(checked_sketches(job.sets, threads)),
      levelled(all_levelled(sketches, dimensions, threads)),
      judge(job.sets, levelled, threads),
      point_variance(typical_variance(sketches, judge.eligible())),
      searcher_(searcher),
      progress_(progress) {
  std::vector<Alignment> given(job.pairs.begin(), job.pairs.end());
  std::erase_if(given, [&](const Alignment& each) {
    return each.pair.a == each.pair.b || sketches[each.pair.a].empty() ||
           sketches[each.pair.b].empty();
  });
  add_pairs(given, true);
}

std::vector<Candidate> Particles::search(std::span<const SketchPair> sketch_pairs,
                                         double effort) const {
  const Finder finder(dimensions, std::min(effort * job.effort, kMostEffort), searcher_);
  std::vector<Candidate> best;
  while (!sketch_pairs.empty()) {
    const auto batch =
        sketch_pairs.first(std::min<std::size_t>(sketch_pairs.size(), finder.batch_size()));
    for (const auto& found : finder.find(batch, 1)) best.push_back(found[0]);
    if (progress_) progress_(static_cast<double>(batch.size()));
    sketch_pairs = sketch_pairs.subspan(batch.size());
  }
  return best;
}

std::vector<Candidate> Particles::peaks(const SketchPair& sides, int most, double effort) const {
  return Finder(dimensions, effort, searcher_).find(std::span(&sides, 1), most)[0];
}

std::vector<Candidate> Particles::polish(std::span<const SketchPair> sketch_pairs) const {
  return Finder(dimensions, kLeastEffort, searcher_).polish(sketch_pairs);
}

void Particles::add_pairs(std::span<const Alignment> pairs, bool have_poses) {
  std::vector<SketchPair> sketch_pairs;
  std::map<int, double> norms;
  for (const auto& [pair, pose, cost] : pairs) {
    sketch_pairs.push_back({&levelled[pair.a], &levelled[pair.b]});
    if (have_poses) sketch_pairs.back().hint = pose;
    norms[pair.a] = norms[pair.b] = 0;
  }
  const std::vector<Candidate> found = have_poses ? polish(sketch_pairs) : search(sketch_pairs);
  sketch_pairs.clear();
  for (const auto& [set, norm] : norms) sketch_pairs.push_back({&levelled[set], &levelled[set]});
  auto norm = norms.begin();
  for (const Candidate& itself : polish(sketch_pairs)) (norm++)->second = std::sqrt(itself.score);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [a, b] = pairs[i].pair;
    pairs_[std::minmax(a, b)] = {{a, b}, found[i].pose, found[i].score / (norms[a] * norms[b])};
  }
}

std::vector<Alignment> Particles::pairs_among(std::span<const int> sets, double partners) {
  const auto known = [&] {
    std::vector<Alignment> pairs;
    for (const auto& [key, pair] : pairs_) {
      if (std::ranges::binary_search(sets, key.first) &&
          std::ranges::binary_search(sets, key.second))
        pairs.push_back(pair);
    }
    return pairs;
  };
  std::vector<Alignment> pairs = known();
  // A fusion of so many sets is sharp enough for any others to find.
  constexpr Index kEnoughSets = 64;
  const std::vector<int> paired = evenly(sets, pairs.empty() ? kMostPaired : kEnoughSets);
  const Index offsets =
      std::min(std::ssize(paired) / 2, static_cast<Index>(std::ceil(partners * job.effort / 2)));
  std::vector<Alignment> wanted = circle_of_pairs(paired, offsets);
  if (pairs.size() >= wanted.size()) return pairs;
  std::erase_if(wanted, [&](const Alignment& each) {
    return pairs_.contains(std::minmax(each.pair.a, each.pair.b));
  });
  add_pairs(wanted, false);
  return known();
}

std::vector<Cluster> Particles::sites_of(int set) const {
  return registration::merged(sketches[set].fine.clusters,
                              3 * std::sqrt(sketches[set].point_variance), dimensions);
}

double Particles::weight_of(int set) const {
  return sketches[set].empty() ? 0
                               : std::min(1.0, 2 * point_variance / sketches[set].point_variance);
}

}  // namespace gpudist::fusion
