// Sets that were aligned to one fusion agree with each other even if they are noise. So the two
// halves never meet, until one finished fusion is laid on the other.

#include "fusion/resolution.hpp"

#include <bit>
#include <random>

#include "fusion/symmetry.hpp"

namespace gpudist::fusion {
namespace {

Model half_of(Particles& particles, std::span<const Member> inliers, int half, int symmetry) {
  std::vector<int> sets;
  // Of each two neighbours one, in a pattern that no period of the input or of the pairs can match.
  for (std::size_t i = 0; i < inliers.size(); ++i) {
    if (std::popcount(i) % 2 == half) sets.push_back(inliers[i].set);
  }
  Model model(particles, sets);
  model.settle(symmetry > 1 ? 1 : 4);
  if (symmetry > 1) {
    const Sketch flat = model.flat();
    model.impose(symmetric_frame(particles, flat, likely_frames(particles, flat), symmetry),
                 symmetry);
    model.settle(4);
  }
  model.finish();
  return model;
}

Motion::Vector centre_of(std::span<const Cluster> sites, double& spread) {
  double mass = 0;
  Motion::Vector centre{};
  for (const Cluster& site : sites) {
    mass += site.mass;
    for (int i = 0; i < 3; ++i) centre[i] += (site.at[i] - centre[i]) * site.mass / mass;
  }
  spread = 0;
  for (const Cluster& site : sites)
    spread += site.mass / mass * registration::squared_distance(site.at, centre);
  return centre;
}

/// Sites of the same number, brightness and extent, which are the sites of no structure.
std::vector<Cluster> decoy_of(std::vector<Cluster> sites, double jitter, int dimensions,
                              std::mt19937& random) {
  double before = 0;
  centre_of(sites, before);
  std::normal_distribution<double> offset(0, jitter);
  for (Cluster& site : sites) {
    for (int i = 0; i < dimensions; ++i) site.at[i] += offset(random);
  }
  double after = 0;
  const Motion::Vector centre = centre_of(sites, after);
  for (Cluster& site : sites) {
    for (int i = 0; i < dimensions; ++i)
      site.at[i] = (site.at[i] - centre[i]) * (after > 0 ? std::sqrt(before / after) : 1);
  }
  return sites;
}

/// Whether the particles of each half fit the other half's fusion better than their decoys do. Any
/// two fusions of noise correlate in their best pose, and so does the outline of the picks.
bool share_structure(const Particles& particles, std::span<const Model, 2> halves,
                     std::span<const Sketch, 2> wholes) {
  constexpr Index kMostTried = 24;
  constexpr double kLeastGain = 0.05;
  std::mt19937 random;
  std::vector<Sketch> tried;
  std::vector<SketchPair> sketch_pairs;
  tried.reserve(4 * kMostTried);
  for (const int half : {0, 1}) {
    for (const Member& member : evenly(halves[half].members(), kMostTried)) {
      const Sketch& own = particles.sketches[member.set];
      std::vector<Cluster> sites = particles.sites_of(member.set);
      for (Cluster& site : sites) {
        site.variance /= std::max(site.mass, 1.0);  // that of its mean
        site.mass = std::sqrt(site.mass);
      }
      const double jitter = std::max(own.lever / 4, 2.5 * std::sqrt(own.point_variance));
      for (const auto& each : {sites, decoy_of(sites, jitter, particles.dimensions, random)}) {
        tried.push_back(sketch_of(each, own.point_variance / 16, particles.dimensions));
        sketch_pairs.push_back({&wholes[1 - half], &tried.back()});
      }
    }
  }
  const std::vector<Candidate> found = particles.search(sketch_pairs);
  Mean gain;
  for (std::size_t i = 0; i < found.size(); i += 2)
    gain.add(2 * (found[i].score - found[i + 1].score) / (found[i].score + found[i + 1].score));
  return gain.value() - 2 * gain.error() > kLeastGain;
}

}  // namespace

Structure structure_of(Particles& particles, const Model& model) {
  constexpr double kEffort = 8;
  const Sketch whole = model.whole();
  Structure structure{model.symmetry(),
                      whole.radius + std::sqrt(registration::squared_distance(whole.centre, {}))};
  const std::vector<Member> inliers = model.inliers();
  if (inliers.size() < 2) return structure;
  std::array halves{half_of(particles, inliers, 0, model.symmetry()),
                    half_of(particles, inliers, 1, model.symmetry())};
  const std::array wholes{halves[0].flat(), halves[1].flat()};
  structure.is_shared = share_structure(particles, halves, wholes);
  halves[1].move(particles.peaks({wholes.data(), &wholes[1]}, 1, kEffort)[0].pose);
  correlate(particles, halves[0], halves[1], structure);
  if (!structure.is_shared) structure.resolution.reset();
  return structure;
}

}  // namespace gpudist::fusion
