// Discs are placed greedily, the one that covers most sites first. A first pass shows how far from
// the centre a particle's sites lie, and in the second that tells apart particles that touch.

#include <queue>

#include "core/parallel.hpp"
#include "fusion/picking/picking.hpp"
#include "fusion/samples.hpp"

namespace gpudist::picking {
namespace {

using Entry = PlaneIndex::Entry;

/// Centres are tried at so many places along a radius.
constexpr int kSteps = 12;

double squared_gap(const Place& a, const Place& b) {
  return (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]);
}

struct Disc {
  double score = 0;
  Place centre{};
  std::vector<Place> sites;  ///< that it took

  /// Moves it to the middle of the least circle around them, and gives that circle's radius.
  double enclose() {
    constexpr int kRounds = 200;
    double squared = 0;
    for (int round = 1; round <= kRounds; ++round) {
      const Place farthest =
          std::ranges::max(sites, {}, [&](const Place& at) { return squared_gap(at, centre); });
      squared = squared_gap(farthest, centre);
      for (const int axis : {0, 1}) centre[axis] += (farthest[axis] - centre[axis]) / (round + 1);
    }
    return std::sqrt(squared);
  }
};

class Placer {
 public:
  Placer(std::span<const Site> sites, const Profile& profile)
      : sites_(sites.begin(), sites.end()),
        index_(PlaneIndex::of(sites, profile.radius())),
        profile_(profile) {}

  std::vector<Disc> place(int threads) {
    constexpr double kLeastScore = 0.4;
    const double side = profile_.radius();
    std::vector<Place> cells;
    for (const Site& site : sites_) {
      for (int i = 0; i < 9; ++i)
        cells.push_back({(std::round(site.at[0] / side) + (i % 3 - 1)) * side,
                         (std::round(site.at[1] / side) + (i / 3 % 3 - 1)) * side});
    }
    std::ranges::sort(cells);
    cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
    std::vector<std::pair<double, Index>> scores(cells.size());
    for_each_piece({0, std::ssize(cells)}, kKiB, threads, [&](Range piece) {
      for (Index i = piece.first; i < piece.end(); ++i)
        scores[i] = {best_in(cells[i], side).score, i};
    });
    // A cell's score only falls as sites are taken, so it need be renewed only at the top.
    std::priority_queue queue(scores.begin(), scores.end());
    std::vector<Disc> discs;
    while (!queue.empty() && queue.top().first > kLeastScore) {
      const auto [known, cell] = queue.top();
      queue.pop();
      const Disc best = best_in(cells[cell], side);
      if (best.score == known) {
        Disc disc = best_in(best.centre, 2 * side / kSteps);
        take_sites(disc);
        if (disc.sites.empty()) continue;
        discs.push_back(std::move(disc));
      }
      queue.emplace(best.score, cell);
    }
    return discs;
  }

 private:
  /// The best centre in a square.
  Disc best_in(const Place& middle, double side) const {
    std::vector<Site> near;
    index_.for_each_near(middle[0], middle[1], profile_.radius() + 0.71 * side,
                         [&](const Entry& entry, double /*squared*/) {
                           if (sites_[entry.number].weight > 0)
                             near.push_back(sites_[entry.number]);
                         });
    Disc best{0, middle};
    for (int i = 0; i < kSteps * kSteps && !near.empty(); ++i) {
      const int row = i / kSteps;
      const Place centre{middle[0] + ((i % kSteps + 0.5) / kSteps - 0.5) * side,
                         middle[1] + ((row + 0.5) / kSteps - 0.5) * side};
      double score = 0;
      for (const Site& site : near)
        score += site.weight * profile_.at(squared_gap(site.at, centre));
      if (score > best.score) best = {score, centre};
    }
    return best;
  }

  /// Sites that are far from the profile may yet be a neighbour's.
  void take_sites(Disc& disc) {
    index_.for_each_near(disc.centre[0], disc.centre[1], profile_.radius(),
                         [&](const Entry& entry, double squared) {
                           Site& site = sites_[entry.number];
                           if (site.weight == 0 || profile_.at(squared) < 0.5) return;
                           disc.sites.push_back(site.at);
                           site.weight = 0;
                         });
  }

  std::vector<Site> sites_;  ///< without weight, once taken
  PlaneIndex index_;
  const Profile& profile_;
};

/// Drops what has far fewer or far more sites than a typical particle, or is far smaller.
void keep_typical(std::vector<Disc>& discs) {
  constexpr double kLone = 1.5;
  double all = 0;
  double lone = 0;
  for (const Disc& disc : discs) {
    all += disc.score;
    lone += disc.score < kLone ? disc.score : 0;
  }
  // Lone sites are dye that stuck to the glass, unless there is little else.
  if (lone < 0.75 * all) std::erase_if(discs, [](const Disc& disc) { return disc.score < kLone; });
  if (discs.empty()) return;
  const auto radius_of = [](Disc disc) { return disc.enclose(); };
  Weighted scores;
  Weighted radii;
  for (const Disc& disc : evenly(discs, 4 * kKiB)) {
    scores.emplace_back(disc.score, std::sqrt(disc.score));
    radii.emplace_back(radius_of(disc), std::sqrt(disc.score));
  }
  const double score = quantile(scores, 0.5);
  const double radius = quantile(radii, 0.5);
  std::erase_if(discs, [&](const Disc& disc) {
    return disc.score < 0.42 * score || disc.score > 2.5 * score || radius_of(disc) < 0.4 * radius;
  });
}

}  // namespace

Profile::Profile(double radius) : radius_(radius), bins_per_area_(kBins / (radius * radius)) {
  weights_.fill(1);
}

Profile::Profile(double radius, std::span<const double> distances, double sigma) : Profile(radius) {
  constexpr double kLeast = 0.2;
  std::array<double, kBins> densities{};
  Weighted seen;
  for (int bin = 0; bin < kBins; ++bin) {
    const double from_centre = std::sqrt((bin + 0.5) / bins_per_area_);
    for (const double distance : distances)
      densities[bin] +=
          std::exp(-std::pow((distance - from_centre) / sigma, 2) / 2) / (distance + sigma);
    seen.emplace_back(densities[bin], densities[bin]);
  }
  const double usual = quantile(seen, 0.4);
  for (int bin = 0; bin < kBins; ++bin)
    weights_[bin] = static_cast<float>(std::clamp(std::sqrt(densities[bin] / usual), kLeast, 1.0));
}

Discs find_discs(const Field& field, double diameter, bool is_given, int threads) {
  constexpr std::size_t kMostLearnt = 32 * kKiB;
  const double widest = 0.55 * diameter + field.sigma;
  const Profile flat(widest);
  std::vector<Disc> first =
      Placer(std::span(field.sites).first(std::min(field.sites.size(), kMostLearnt)), flat)
          .place(threads);
  keep_typical(first);
  if (first.empty()) return {{}, flat};
  Weighted radii;
  std::vector<double> distances;
  for (Disc& disc : evenly(first, kKiB)) {
    radii.emplace_back(disc.enclose(), 1);
    for (const Place& site : disc.sites)
      distances.push_back(std::sqrt(squared_gap(site, disc.centre)));
  }
  const double radius = is_given ? diameter / 2 : quantile(radii, 0.7);
  Discs discs{
      {}, {radius + field.reach, distances, std::max(field.sigma, radius / 20)}, 2 * radius};
  std::vector<Disc> placed = Placer(field.sites, discs.profile).place(threads);
  keep_typical(placed);
  for (const Disc& disc : placed) discs.centres.push_back(disc.centre);
  std::ranges::sort(discs.centres, {}, [](const Place& at) { return std::pair(at[1], at[0]); });
  return discs;
}

}  // namespace gpudist::picking
