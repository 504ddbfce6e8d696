#include "fusion/registration/sketch.hpp"

#include <bit>
#include <numeric>

#include "core/parallel.hpp"
#include "fusion/registration/search.hpp"

namespace gpudist::registration {
namespace {

double median_variance(const std::vector<Cluster>& clusters) {
  Weighted variances;
  variances.reserve(clusters.size());
  for (const Cluster& cluster : clusters) variances.emplace_back(cluster.variance, cluster.mass);
  return quantile(std::move(variances), 0.5);
}

/// Merges clusters over an ever longer reach.
class Coarsener {
 public:
  Coarsener(std::vector<Cluster> points, double first_reach, int dimensions, int threads)
      : clumps_(std::move(points)),
        reach_(first_reach),
        dimensions_(dimensions),
        threads_(threads) {
    rank();
    merge();
  }

  /// Goes on until the best `most` clusters hold `share` of the set's overlap with itself.
  Layer layer(int most, double share) {
    constexpr double kGrowth = 1.3;
    while (energy_of_first(most) < share * energy_of_first(std::ssize(clumps_))) {
      reach_ *= kGrowth;
      merge();
    }
    Layer layer{{clumps_.begin(), clumps_.begin() + std::min<Index>(most, std::ssize(clumps_))}};
    layer.variance = median_variance(layer.clusters);
    return layer;
  }

 private:
  double energy(const Cluster& cluster) const {
    return cluster.mass * cluster.mass /
           half_power(1 + cluster.variance / (reach_ * reach_), dimensions_);
  }

  double energy_of_first(Index count) const {
    double sum = 0;
    for (Index i = 0; i < std::min(count, std::ssize(clumps_)); ++i) sum += energy(clumps_[i]);
    return sum;
  }

  void rank() {
    // In single precision, clusters that differ by rounding alone keep their order. Positive floats
    // rise with their bits, which a radix sort takes a byte at a time.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> order;
    order.reserve(clumps_.size());
    for (const Cluster& cluster : clumps_)
      order.emplace_back(~std::bit_cast<std::uint32_t>(static_cast<float>(energy(cluster))),
                         order.size());
    auto sorted = order;
    for (int shift = 0; shift < 32; shift += 8, order.swap(sorted)) {
      std::array<std::uint32_t, 256> places{};
      for (const auto& entry : order) ++places[entry.first >> shift & 255];
      std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
      for (const auto& entry : order) sorted[places[entry.first >> shift & 255]++] = entry;
    }
    std::vector<Cluster> ranked;
    ranked.reserve(clumps_.size());
    for (const auto& entry : order) ranked.push_back(clumps_[entry.second]);
    clumps_ = std::move(ranked);
  }

  void merge() {
    clumps_ = merged(clumps_, reach_, dimensions_, threads_);
    rank();
  }

  std::vector<Cluster> clumps_;
  double reach_;
  int dimensions_;
  int threads_;
};

/// Favours sites over stray points, without letting one bright site outweigh all others.
double site_weight(const Cluster& cluster) { return cluster.mass * std::sqrt(cluster.mass); }

/// The squared distance from `centre` that holds nearly all sites, unless the last of them lie far
/// beyond the bulk.
double squared_extent(const Layer& layer, const Motion::Vector& centre) {
  Weighted sites;
  Weighted bulk;
  for (const Cluster& cluster : layer.clusters) {
    const double squared = squared_distance(cluster.at, centre);
    sites.emplace_back(squared, site_weight(cluster));
    bulk.emplace_back(squared, std::sqrt(cluster.mass));
  }
  return std::min(quantile(sites, 0.95), 9 * quantile(bulk, 0.7)) + 4 * layer.variance;
}

/// Sets the centre, the radius and the lever, leaving out what lies beyond two radii.
void measure_extent(Sketch& sketch) {
  constexpr int kTrims = 6;
  sketch.centre = sketch.coarse.clusters[0].at;
  for (int trim = 0; trim < kTrims; ++trim) {
    const double extent = squared_extent(sketch.coarse, sketch.centre);
    Motion::Vector pull{};
    double total = 0;
    double moment = 0;
    for (const Cluster& cluster : sketch.coarse.clusters) {
      const double squared = squared_distance(cluster.at, sketch.centre);
      if (squared > 4 * extent) continue;
      const double weight = site_weight(cluster);
      for (int i = 0; i < 3; ++i) pull[i] += weight * (cluster.at[i] - sketch.centre[i]);
      moment += weight * squared;
      total += weight;
    }
    for (int i = 0; i < 3; ++i) sketch.centre[i] += pull[i] / total;
    sketch.radius = std::sqrt(extent);
    sketch.lever = std::sqrt(moment / total);
  }
}

/// The variance of the round Gaussian that is as high as a point's.
double round_variance(const overlap::Point& point, int dimensions) {
  const std::array<double, 6>& c = point.covariance;
  if (point.spread == Spread::isotropic) return c[0];
  if (dimensions == 2) return std::sqrt(c[0] * c[1] - c[2] * c[2]);
  return std::cbrt(c[0] * c[1] * c[2] + 2 * c[3] * c[4] * c[5] - c[0] * c[5] * c[5] -
                   c[1] * c[4] * c[4] - c[2] * c[3] * c[3]);
}

/// Of the site that each fine cluster is part of.
std::vector<double> site_masses(const Sketch& sketch, int threads) {
  const double site_area = 16 * sketch.fine.variance;
  const std::vector<Cluster>& clusters = sketch.fine.clusters;
  std::vector<double> masses(clusters.size());
  for_each_piece({0, std::ssize(clusters)}, 64, threads, [&](Range piece) {
    for (Index i = piece.first; i < piece.end(); ++i) {
      double mass = clusters[i].mass;
      for (const Cluster& other : clusters) {
        const double squared = squared_distance(clusters[i].at, other.at);
        if (squared < 8 * site_area && &other != &clusters[i])
          mass += std::exp(-squared / site_area) * other.mass;
      }
      masses[i] = mass;
    }
  });
  return masses;
}

template <class Divisor>
Sketch reweighted(const Sketch& sketch, std::span<const double> site_masses, int dimensions,
                  Divisor divisor) {
  std::vector<Cluster> clusters = sketch.fine.clusters;
  for (std::size_t i = 0; i < clusters.size(); ++i) clusters[i].mass /= divisor(site_masses[i]);
  // These clusters are merged already, so they get half the usual reach.
  return sketch_of(std::move(clusters), sketch.point_variance / 4, dimensions);
}

}  // namespace

Sketch sketch_of(std::vector<Cluster> points, double point_variance, int dimensions, int threads) {
  constexpr int kMostFineClumps = 2048;
  constexpr double kFirstReach = 2;  // in typical sigmas
  if (points.empty()) return {};
  Sketch sketch{.point_variance = point_variance};
  Coarsener coarsener(std::move(points), kFirstReach * std::sqrt(sketch.point_variance), dimensions,
                      threads);
  sketch.fine = coarsener.layer(kMostFineClumps, 0.99);
  sketch.coarse = coarsener.layer(kMostVoters, 0.97);
  measure_extent(sketch);
  return sketch;
}

double Layer::mass() const {
  double sum = 0;
  for (const Cluster& cluster : clusters) sum += cluster.mass;
  return sum;
}

Sketch levelled(const Sketch& sketch, int dimensions) {
  return reweighted(sketch, site_masses(sketch, 1), dimensions,
                    [](double mass) { return std::sqrt(mass); });
}

Sketch flattened(const Sketch& whole, double faint_share, int dimensions, int threads) {
  const std::vector<double> masses = site_masses(whole, threads);
  Weighted sites;
  for (const Cluster& cluster : whole.fine.clusters)
    sites.emplace_back(masses[sites.size()], cluster.mass);
  const double faint = faint_share * quantile(std::move(sites), 0.6);
  return reweighted(whole, masses, dimensions,
                    [&](double mass) { return std::hypot(mass, faint); });
}

std::vector<Sketch> sketches_of(const overlap::Catalogue& catalogue, Formula formula, int threads) {
  constexpr double kWideField = 16;
  // The other formulas have exp(-q), which is exp(-q / 2) at half the variance.
  const double factor = formula == Formula::fusion2d ? 1 : 0.5;
  const int dimensions = catalogue.dimensions();
  std::vector<Sketch> sketches(catalogue.sets.size());
  parallel_for(std::ssize(sketches), threads, [&](Index index) {
    const overlap::SetLayout& set = catalogue.sets[index];
    std::vector<Cluster> points;
    points.reserve(set.count);
    catalogue.inputs[set.input].for_each(
        set.first_row, set.first_row + set.count, 1, [&](const overlap::Point& point, Index) {
          points.push_back({point.at, factor * round_variance(point, dimensions)});
        });
    const double variance = points.empty() ? 0 : median_variance(points);
    Sketch& sketch = sketches[index] = sketch_of(points, variance, dimensions);
    if (sketch.coarse.variance <= kWideField * variance) return;
    sketch.sites = merged(merged(points, 2 * std::sqrt(variance), dimensions),
                          4 * std::sqrt(variance), dimensions);
  });
  return sketches;
}

}  // namespace gpudist::registration
