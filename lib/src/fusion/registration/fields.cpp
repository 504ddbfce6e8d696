// An evenly filled field has no shape to vote with, but its sites have neighbours. Congruent
// triangles of neighbours propose poses. Those that the next sites confirm are fitted to ever more
// of the field.

#include "fusion/registration/fields.hpp"

#include <Eigen/Geometry>

#include "fusion/plane_index.hpp"

namespace gpudist::registration {
namespace {

using Vector = Motion::Vector;

constexpr Index kNeighbours = 12;
constexpr Index kCornerNeighbours = 5;

struct Triangle {
  std::array<Index, 4> key;  ///< the rounded sides and, in 2D, the sense of the corners
  std::array<int, 3> corners;
};

class Field {
 public:
  /// Lengths within `tolerance` are equal.
  Field(const Sketch& sketch, int dimensions, double tolerance)
      : sites(sketch.sites),
        spacing(2 * sketch.radius / std::pow(sites.size(), 1.0 / dimensions)),
        index(PlaneIndex::of(sites, spacing)),
        dimensions_(dimensions),
        tolerance_(tolerance),
        neighbours_(sites.size()) {}

  /// The nearest sites first, without the site itself.
  const std::vector<int>& neighbours(int site) {
    const Vector& at = sites[site].at;
    std::vector<std::pair<double, int>> near;
    for (double radius = 2 * spacing; neighbours_[site].empty(); radius *= 2, near.clear()) {
      index.for_each_near(at[0], at[1], radius,
                          [&](const PlaneIndex::Entry& other, double /*squared*/) {
                            const double squared = squared_distance(at, sites[other.number].at);
                            if (other.number != site && squared <= radius * radius)
                              near.emplace_back(squared, other.number);
                          });
      if (std::ssize(near) < kNeighbours) continue;
      std::ranges::partial_sort(near, near.begin() + kNeighbours);
      for (Index i = 0; i < kNeighbours; ++i) neighbours_[site].push_back(near[i].second);
    }
    return neighbours_[site];
  }

  void add_triangles(int site, std::vector<Triangle>& triangles) {
    const std::vector<int>& near = neighbours(site);
    const auto side = [&](int from, int to) {
      return std::lround(std::sqrt(squared_distance(sites[from].at, sites[to].at)) / tolerance_);
    };
    for (Index j = 1; j < kCornerNeighbours; ++j) {
      for (Index i = 0; i < j; ++i) {
        const Motion from_site = Motion::shifting(sites[site].at).inverse();
        const double area =
            Motion::cross(from_site(sites[near[i]].at), from_site(sites[near[j]].at))[2];
        triangles.push_back({{side(site, near[i]), side(site, near[j]), side(near[i], near[j]),
                              dimensions_ == 2 && area > 0 ? 1 : 0},
                             {site, near[i], near[j]}});
      }
    }
  }

  const std::vector<Cluster>& sites;
  const double spacing;
  const PlaneIndex index;

 private:
  int dimensions_;
  double tolerance_;
  std::vector<std::vector<int>> neighbours_;
};

using Matches = std::vector<std::pair<int, int>>;  ///< a site of a, and one of b

/// By least squares.
Motion fitted(const Field& a, const Field& b, const Matches& matches, int dimensions) {
  using Place = Eigen::Map<const Eigen::Vector3d>;
  Eigen::Vector3d to = Eigen::Vector3d::Zero();
  Eigen::Vector3d from = to;
  for (const auto& [i, j] : matches) {
    to += Place(a.sites[i].at.data()) / matches.size();
    from += Place(b.sites[j].at.data()) / matches.size();
  }
  Eigen::Matrix3d moments = Eigen::Matrix3d::Zero();
  for (const auto& [i, j] : matches)
    moments +=
        (Place(a.sites[i].at.data()) - to) * (Place(b.sites[j].at.data()) - from).transpose();
  Motion turn = Motion::turning({0, 0, std::atan2(moments(1, 0) - moments(0, 1), moments.trace())});
  if (dimensions == 3) {
    const Eigen::Quaterniond nearest(Eigen::Affine3d(moments).rotation());
    turn = {{nearest.w(), nearest.x(), nearest.y(), nearest.z()}};
  }
  return Motion::shifting({to[0], to[1], to[2]}) * turn *
         Motion::shifting({-from[0], -from[1], -from[2]});
}

struct Proposal {
  Index confirmed = 0;
  int seed = 0;  ///< a site of b
  Motion pose;
};

/// Refits a pose to the sites within a radius that doubles.
Proposal grown(const Field& a, const Field& b, Proposal proposal, double reach, double tolerance,
               int dimensions) {
  constexpr Index kMostTried = 2048;
  const Vector& seed = b.sites[proposal.seed].at;
  for (double radius = 2 * b.spacing; radius < 4 * reach; radius *= 2) {
    std::vector<int> near;
    b.index.for_each_near(seed[0], seed[1], radius,
                          [&](const PlaneIndex::Entry& entry, double /*squared*/) {
                            if (squared_distance(b.sites[entry.number].at, seed) <= radius * radius)
                              near.push_back(static_cast<int>(entry.number));
                          });
    Matches matches;
    for (const int j : evenly(near, kMostTried)) {
      const Vector at = proposal.pose(b.sites[j].at);
      a.index.for_each_near(
          at[0], at[1], tolerance, [&](const PlaneIndex::Entry& entry, double /*squared*/) {
            if (squared_distance(a.sites[entry.number].at, at) < tolerance * tolerance)
              matches.emplace_back(entry.number, j);
          });
    }
    proposal.confirmed = std::ssize(matches);
    if (matches.size() < 3) break;
    proposal.pose = fitted(a, b, matches, dimensions);
  }
  return proposal;
}

}  // namespace

std::optional<Motion> pose_of_fields(const Sketch& a, const Sketch& b, int dimensions,
                                     double effort) {
  constexpr std::size_t kFewestSites = 128;
  constexpr double kSeeds = 200;
  constexpr Index kMostAlike = 2048;
  constexpr std::size_t kMostGrown = 24;
  if (std::min(a.sites.size(), b.sites.size()) < kFewestSites) return std::nullopt;
  const double tolerance = 4 * std::sqrt(a.point_variance + b.point_variance);
  Field fixed(a, dimensions, tolerance);
  Field moving(b, dimensions, tolerance);
  std::vector<Triangle> known;
  for (int site = 0; site < std::ssize(a.sites); ++site) fixed.add_triangles(site, known);
  std::ranges::stable_sort(known, {}, &Triangle::key);
  std::vector<Triangle> sought;
  for (const PlaneIndex::Entry& seed : evenly(moving.index.entries(), std::lround(kSeeds * effort)))
    moving.add_triangles(static_cast<int>(seed.number), sought);

  std::vector<Proposal> proposals(b.sites.size());  // the best of each seed
  for (const auto& [key, corners] : sought) {
    const auto first = std::ranges::lower_bound(known, key, {}, &Triangle::key);
    const auto last = std::ranges::upper_bound(known, key, {}, &Triangle::key);
    for (const Triangle& other : std::span(first, std::min(last - first, kMostAlike))) {
      Matches matches;
      for (int i = 0; i < 3; ++i) matches.emplace_back(other.corners[i], corners[i]);
      Proposal proposal{0, corners[0], fitted(fixed, moving, matches, dimensions)};
      for (const int j : moving.neighbours(corners[0])) {
        const Vector at = proposal.pose(b.sites[j].at);
        const bool has_twin = std::ranges::any_of(fixed.neighbours(other.corners[0]), [&](int i) {
          return squared_distance(a.sites[i].at, at) < tolerance * tolerance;
        });
        proposal.confirmed += has_twin ? 1 : 0;
      }
      if (proposal.confirmed > proposals[proposal.seed].confirmed)
        proposals[proposal.seed] = proposal;
    }
  }
  std::ranges::stable_sort(proposals, std::greater(), &Proposal::confirmed);
  proposals.resize(kMostGrown);
  for (Proposal& proposal : proposals)
    proposal = grown(fixed, moving, proposal, b.radius, tolerance, dimensions);
  return std::ranges::max(proposals, {}, &Proposal::confirmed).pose;
}

}  // namespace gpudist::registration
