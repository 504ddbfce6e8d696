#include "fusion/symmetry.hpp"

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "fusion/directions.hpp"

namespace gpudist::fusion {
namespace {

struct Axis {
  Motion frame;
  double score = 0;
};

/// Looks for the axis about which a sketch overlaps most with all its turns, by ever shorter steps.
/// The angle is never free, since a blurred ring would let it slide to nothing.
class AxisSearch {
 public:
  AxisSearch(const Sketch& whole, int symmetry, int dimensions)
      : whole_(whole), symmetry_(symmetry), dimensions_(dimensions) {}

  Axis climbed(Axis axis) const {
    constexpr int kHalvings = 7;
    constexpr int kMostMoves = 8;
    for (int halvings = 1; halvings <= kHalvings; ++halvings) {
      const double step = std::ldexp(whole_.radius / 8, -halvings);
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
};

/// The frame of the axis that a motion turns about, with its origin level with `centre`.
Motion frame_of(const Motion& motion, const Motion::Vector& centre) {
  const auto [cosine, x, y, z] = motion.quaternion;
  // The axis points up, so that a fusion in 2D is not turned over.
  const double sine = std::copysign(std::hypot(x, y, z), z);
  const Motion upright =
      turning_to_z({x / sine, y / sine, z / sine}) * Motion::shifting(centre).inverse();
  const auto [across, down, along] = (upright * motion * upright.inverse()).shift;
  const double cotangent = cosine / sine;
  return Motion::shifting({(cotangent * down - across) / 2, -(cotangent * across + down) / 2, 0}) *
         upright;
}

}  // namespace

std::vector<Motion> likely_frames(const Particles& particles, const Sketch& flat) {
  constexpr int kMostPeaks = 16;
  constexpr double kEffort = 4;
  // Smaller turns leave their axis vague, and have multiples that are not so small.
  constexpr double kLargestCosine = 0.97;
  std::vector<Motion> frames;
  for (const auto& [pose, score] : particles.peaks({&flat, &flat}, kMostPeaks, kEffort)) {
    if (pose.quaternion[0] > kLargestCosine) continue;
    const Motion frame = frame_of(pose, flat.centre);
    const bool is_known = std::ranges::any_of(frames, [&](const Motion& known) {
      return std::ranges::all_of(std::array{-flat.lever, flat.lever}, [&](double height) {
        const Motion::Vector at = known(frame.inverse()({0, 0, height}));
        return std::hypot(at[0], at[1]) < particles.sigma();
      });
    });
    if (!is_known) frames.push_back(frame);
  }
  if (frames.empty()) frames.push_back(Motion::shifting(flat.centre).inverse());
  return frames;
}

Motion symmetric_frame(const Particles& particles, const Sketch& flat,
                       std::span<const Motion> frames, int symmetry) {
  const AxisSearch search(flat, symmetry, particles.dimensions);
  std::vector<Axis> axes(frames.size());
  parallel_for(std::ssize(axes), particles.threads,
               [&](Index i) { axes[i] = search.climbed({frames[i]}); });
  return std::ranges::max(axes, {}, &Axis::score).frame;
}

Motion symmetry_turn(int steps, int symmetry) {
  return Motion::turning({0, 0, kFullTurn * steps / symmetry}).normalised();
}

void even_out(std::span<Member> members, std::span<const Sketch> sketches, int symmetry) {
  constexpr int kSectorsPerStep = 4;
  const int sectors = kSectorsPerStep * symmetry;
  std::vector<double> filled(sectors);
  for (auto& [set, pose, fit, is_inlier] : members) {
    if (!is_inlier) continue;
    std::vector<double> masses(sectors);
    for (const Cluster& cluster : sketches[set].fine.clusters) {
      const Motion::Vector at = pose(cluster.at);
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
    pose = symmetry_turn(steps, symmetry) * pose;
  }
}

}  // namespace gpudist::fusion
