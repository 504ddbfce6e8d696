#include <numbers>
#include <numeric>

#include "core/parallel.hpp"
#include "fusion/picking/picking.hpp"
#include "fusion/samples.hpp"

namespace gpudist::picking {
namespace {

using Entry = PlaneIndex::Entry;

constexpr Index kSampled = 4096;
/// Counting further in a bead would take quadratic time.
constexpr Index kMostCounted = 255;

double typical_sigma(const PointSets& points) {
  const Index columns = variance_columns(points.spread, points.dimensions);
  Weighted variances;
  for (Index row = 0; row < points.count; row += divide_up(points.count, kSampled))
    variances.emplace_back(points.variances[row * columns], 1);
  return std::sqrt(quantile(variances, 0.5));
}

/// A point is dense if at least `fewest` lie within `radius`, itself included.
struct Density {
  double radius = 0;
  Index fewest = 0;
  Index passed = 0;  ///< of a sample
};

/// The background is what usually lies some way from a point, where the field may have ended.
Density density_within(double radius, const PlaneIndex& points, std::span<const Entry> sample) {
  constexpr double kProbeRadii = 4;
  constexpr double kChance = 1e-3;
  Weighted counts;
  for (const Entry& point : sample) {
    const auto turn = static_cast<double>(counts.size());
    const double away = radius * (16 + std::fmod(turn, 32));
    counts.emplace_back(
        points.count_near(point.x + away * std::cos(turn), point.y + away * std::sin(turn),
                          kProbeRadii * radius, kSampled),
        1);
  }
  const double mean = (quantile(counts, 0.5) + 0.5) / (kProbeRadii * kProbeRadii);
  Density density{radius, 1};
  // Poisson's chance of so many others, and of at least so many.
  double chance = std::exp(-mean);
  for (double tail = 1; tail > kChance && density.fewest < kMostCounted; ++density.fewest) {
    tail -= chance;
    chance *= mean / static_cast<double>(density.fewest);
  }
  density.passed = std::ranges::count_if(sample, [&](const Entry& point) {
    return points.count_near(point.x, point.y, radius, density.fewest) == density.fewest;
  });
  return density;
}

/// Labels that blink only once or twice stand out only together.
Density choose_density(const PlaneIndex& points, double sigma) {
  const std::vector<Entry> sample = evenly(points.entries(), kSampled);
  Density best = density_within(2.5 * sigma, points, sample);
  for (const double sigmas : {5, 10}) {
    const Density wider = density_within(sigmas * sigma, points, sample);
    if (2 * wider.passed > 3 * best.passed) best = wider;
  }
  return best;
}

/// The densest point that is still free gathers the dense ones around it. A weight is their number.
std::vector<Site> gather(const PlaneIndex& points, const Density& density, double reach,
                         int threads) {
  const std::vector<Entry>& entries = points.entries();
  std::vector<std::uint8_t> counts(entries.size());  // 0 unless it is dense and free
  for_each_piece({0, std::ssize(entries)}, 16 * kKiB, threads, [&](Range piece) {
    for (Index i = piece.first; i < piece.end(); ++i) {
      const Index count =
          points.count_near(entries[i].x, entries[i].y, density.radius, kMostCounted);
      if (count >= density.fewest) counts[i] = static_cast<std::uint8_t>(count);
    }
  });
  std::vector<std::vector<int>> by_count(kMostCounted + 1);
  for (int i = 0; i < std::ssize(entries); ++i) {
    if (counts[i] > 0) by_count[counts[i]].push_back(i);
  }
  const auto mean_near = [&](const Place& at, double radius, bool takes) {
    Site mean{at, 0};
    points.for_each_near(at[0], at[1], radius, [&](const Entry& point, double /*squared*/) {
      std::uint8_t& count = counts[&point - entries.data()];
      if (count == 0) return;
      if (takes) count = 0;
      ++mean.weight;
      mean.at[0] += (point.x - mean.at[0]) / mean.weight;
      mean.at[1] += (point.y - mean.at[1]) / mean.weight;
    });
    return mean;
  };
  std::vector<Site> sites;
  for (Index count = kMostCounted; count > 0; --count) {
    for (const int i : by_count[count]) {
      if (counts[i] == 0) continue;
      sites.push_back(mean_near(mean_near({entries[i].x, entries[i].y}, density.radius, false).at,
                                reach, true));
    }
  }
  return sites;
}

/// Drops the halo of a bright site, and lets all but faint sites count alike.
std::vector<Site> weighed(const std::vector<Site>& sites, double reach) {
  constexpr double kHaloShare = 0.15;
  const PlaneIndex index = PlaneIndex::of(sites, 2 * reach);
  std::vector<Site> kept;
  for (const Entry& site : index.entries()) {
    double brightest = 0;
    index.for_each_near(site.x, site.y, 2 * reach, [&](const Entry& other, double /*squared*/) {
      brightest = std::max(brightest, sites[other.number].weight);
    });
    if (sites[site.number].weight >= kHaloShare * brightest) kept.push_back(sites[site.number]);
  }
  Weighted counts;
  for (const Site& site : evenly(kept, kSampled))
    counts.emplace_back(site.weight, std::sqrt(site.weight));
  const double ample = kept.empty() ? 1 : quantile(counts, 0.5) / 3;
  for (Site& site : kept) site.weight = std::min(1.0, site.weight / ample);
  return kept;
}

}  // namespace

Field find_sites(const PointSets& points, int threads) {
  const double sigma = typical_sigma(points);
  std::vector<Entry> entries(points.count);
  for (Index row = 0; row < points.count; ++row)
    entries[row] = {points.points[row * points.dimensions],
                    points.points[row * points.dimensions + 1], row};
  Field field{PlaneIndex(std::move(entries), 5 * sigma), sigma};
  const Density density = choose_density(field.points, sigma);
  field.reach = 1.5 * density.radius;
  field.sites = weighed(gather(field.points, density, field.reach, threads), field.reach);
  return field;
}

std::optional<double> find_diameter(const Field& field) {
  constexpr double kRatio = 1.05;  // of one bin's radius to the last
  constexpr int kBins = 150;
  // In bins: a window of 16%, up to four times the radius, and the level from there to six times.
  constexpr int kWindow = 3;
  constexpr int kNear = 28;
  constexpr int kFar = 37;
  constexpr double kLeftOver = 0.08;
  const auto radius = [&](int bin) { return field.reach * std::pow(kRatio, bin); };
  const PlaneIndex index = PlaneIndex::of(field.sites, 16 * field.reach);
  const std::vector<Site> sample = evenly(field.sites, kSampled);
  double total = 0;
  for (const Site& site : sample) total += site.weight;
  std::vector<double> within;  // the mean number of neighbours
  const auto count_to = [&](int bins) {
    within.assign(bins + 1, 0);
    for (const Site& site : sample) {
      index.for_each_near(
          site.at[0], site.at[1], radius(bins), [&](const Entry& other, double squared) {
            const double bin =
                std::log(squared / (field.reach * field.reach)) / (2 * std::log(kRatio));
            if (squared > 0)
              within[static_cast<int>(std::clamp<double>(std::ceil(bin), 0, bins))] +=
                  site.weight * field.sites[other.number].weight / total;
          });
    }
    std::partial_sum(within.begin(), within.end(), within.begin());
  };
  const auto area = [&](int from, int to) {
    return std::numbers::pi * (std::pow(radius(to), 2) - std::pow(radius(from), 2));
  };
  for (int bin = 1; bin + kFar <= kBins; ++bin) {
    if (bin + kFar >= std::ssize(within)) count_to(bin + kFar + kNear / 2);
    const double level = (within[bin + kFar] - within[bin + kNear]) / area(bin + kNear, bin + kFar);
    const double disc = std::numbers::pi * std::pow(radius(bin), 2);
    const double excess = within[bin] - level * disc;
    // Pairs come in clumps, as particles meet.
    const auto noise = [&](double expected) {
      return 3 * std::sqrt(expected * (2 + std::max(excess, 0.0)) / total);
    };
    bool has_ended = excess > std::max(1.0, 2 * noise(level * disc));
    for (int from = bin; has_ended && from < bin + kNear; ++from) {
      const double window = area(from, from + kWindow);
      has_ended = within[from + kWindow] - within[from] <=
                  (level + kLeftOver * excess / disc) * window + noise(level * window);
    }
    if (has_ended) return radius(bin);
    if (within[bin] > kSampled) break;
  }
  return std::nullopt;
}

}  // namespace gpudist::picking
