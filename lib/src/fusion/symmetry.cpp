#include "fusion/fuser.hpp"

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "fusion/directions.hpp"

namespace gpudist::fusion {
namespace {

using registration::Cluster;
using registration::Sketch;

struct Axis {
  Motion frame;  ///< makes it z
  double score = 0;
};

/// Looks for the axis about which a sketch overlaps most with all its turns: on a grid first, and
/// then by ever shorter steps from the best places. The angle is never free, since a blurred ring
/// would let it slide to nothing.
class AxisSearch {
 public:
  AxisSearch(const Sketch& whole, int symmetry, int dimensions)
      : whole_(whole),
        symmetry_(symmetry),
        dimensions_(dimensions),
        reach_(dimensions == 2 ? 16 : 4),
        spacing_((dimensions == 2 ? 1.25 : 0.75) * whole.radius / reach_) {}

  /// The places on the grid of axes along `direction`, the best first.
  std::vector<Axis> survey(const Motion::Vector& direction) const {
    const Motion upright = turning_to_z(direction) * Motion::shifting(whole_.centre).inverse();
    std::vector<Axis> axes;
    for (int x = -reach_; x <= reach_; ++x) {
      for (int y = -reach_; y <= reach_; ++y) {
        if (x * x + y * y > reach_ * reach_) continue;
        axes.push_back(
            scored(Motion::shifting({x * spacing_, y * spacing_, 0}) * upright, spacing_));
      }
    }
    std::ranges::stable_sort(axes, std::greater(), &Axis::score);
    return axes;
  }

  Axis climbed(Axis axis) const {
    constexpr int kHalvings = 7;
    constexpr int kMostMoves = 8;
    for (int halvings = 1; halvings <= kHalvings; ++halvings) {
      const double step = std::ldexp(spacing_, -halvings);
      axis = scored(axis.frame, step);
      for (int move = 0; move < kMostMoves; ++move) {
        const Axis next = best_neighbour(axis.frame, step);
        if (!(next.score > axis.score)) break;
        axis = next;
      }
    }
    return axis;
  }

 private:
  struct Site {
    double radius, angle, height, variance, mass;
  };

  Axis best_neighbour(const Motion& frame, double step) const {
    Axis best{frame};
    for (int move = 0; move < 4 * (dimensions_ - 1); ++move) {
      const bool tilts = move >= 4;
      Motion::Vector by{};
      by.at(move / 2 % 2) = (move % 2 == 0 ? step : -step) / (tilts ? whole_.radius : 1);
      const Axis next = scored((tilts ? Motion::turning(by) : Motion::shifting(by)) * frame, step);
      if (next.score > best.score) best = next;
    }
    return best;
  }

  /// The overlap is blurred to suit an axis that is `step` out of place.
  Axis scored(const Motion& frame, double step) const {
    std::vector<Site> sites;
    for (const Cluster& cluster : whole_.coarse.clusters) {
      const auto [x, y, z] = frame(cluster.at);
      const double variance = cluster.variance + step * step / 4;
      // What lies on the axis meets itself under any turn, and says nothing of the symmetry.
      const double off_axis = -std::expm1(-(x * x + y * y) / (16 * variance));
      sites.push_back({std::hypot(x, y), std::atan2(y, x), z, variance, cluster.mass * off_axis});
    }
    double sum = 0;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) sum += (i == j ? 1 : 2) * overlap(sites[i], sites[j]);
    }
    return {frame, sum};
  }

  double overlap(const Site& a, const Site& b) const {
    constexpr double kNegligible = 6;  // as an exponent
    const double width = 2 * (a.variance + b.variance);
    const double least = (a.radius - b.radius) * (a.radius - b.radius) +
                         (a.height - b.height) * (a.height - b.height);
    if (least > kNegligible * width) return 0;
    double sum = 0;
    for (int steps = 1; steps < symmetry_; ++steps) {
      const double sine = std::sin((a.angle - b.angle + kFullTurn * steps / symmetry_) / 2);
      const double exponent = (least + 4 * a.radius * b.radius * sine * sine) / width;
      if (exponent < kNegligible) sum += std::exp(-exponent);
    }
    return sum * a.mass * b.mass / registration::half_power(width, dimensions_);
  }

  const Sketch& whole_;
  int symmetry_;
  int dimensions_;
  int reach_;  ///< of the grid, in steps from its middle
  double spacing_;
};

}  // namespace

Motion symmetric_frame(const Sketch& whole, int symmetry, int dimensions, int threads) {
  constexpr Index kStarts = 16;
  const AxisSearch search(whole, symmetry, dimensions);
  const std::vector<Motion::Vector> directions = half_sphere(dimensions == 2 ? 1 : 150);
  const Index each = dimensions == 2 ? kStarts : 2;
  std::vector<Axis> axes(each * directions.size());
  parallel_for(std::ssize(directions), threads, [&](Index i) {
    std::copy_n(search.survey(directions[i]).begin(), each, &axes[i * each]);
  });
  std::ranges::stable_sort(axes, std::greater(), &Axis::score);
  axes.resize(kStarts);
  parallel_for(kStarts, threads, [&](Index i) { axes[i] = search.climbed(axes[i]); });
  return std::ranges::max(axes, {}, &Axis::score).frame;
}

Motion symmetry_turn(int steps, int symmetry) {
  return Motion::turning({0, 0, kFullTurn * steps / symmetry}).normalised();
}

void even_out(std::span<Motion> poses, std::span<const std::uint8_t> inlier,
              std::span<const Sketch> sketches, int symmetry) {
  constexpr int kSectorsPerStep = 4;
  const int sectors = kSectorsPerStep * symmetry;
  // The two halves that measure the resolution must not make up for each other.
  std::vector<double> filled(sectors);
  std::vector<double> filled_by_other_half(sectors);
  for (std::size_t set = 0; set < poses.size(); ++set) {
    if (inlier[set] == 0) continue;
    std::vector<double> masses(sectors);
    for (const Cluster& cluster : sketches[set].fine.clusters) {
      const Motion::Vector at = poses[set](cluster.at);
      const double turns = std::atan2(at[1], at[0]) / kFullTurn + 1;
      masses[static_cast<int>(turns * sectors) % sectors] += cluster.mass;
    }
    std::vector<double> crowding(symmetry);
    for (double& sum : crowding) {
      sum = std::inner_product(masses.begin(), masses.end(), filled.begin(), 0.0);
      std::rotate(masses.begin(), masses.end() - kSectorsPerStep, masses.end());
    }
    const auto steps = static_cast<int>(std::ranges::min_element(crowding) - crowding.begin());
    std::rotate(masses.begin(), masses.end() - Index{steps} * kSectorsPerStep, masses.end());
    std::ranges::transform(filled, masses, filled.begin(), std::plus());
    poses[set] = symmetry_turn(steps, symmetry) * poses[set];
    filled.swap(filled_by_other_half);
  }
}

}  // namespace gpudist::fusion
