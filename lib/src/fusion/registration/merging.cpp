#include "fusion/registration/sketch.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/parallel.hpp"

namespace gpudist::registration {
namespace {

/// Finds leaders near a cluster, through a hashed grid whose cells are two reaches wide.
class Leaders {
 public:
  Leaders(const std::vector<Cluster>& clusters, double reach, int dimensions)
      : origin_(clusters[0].at),
        reach_(reach),
        dimensions_(dimensions),
        heads_(std::bit_ceil(2 * clusters.size()), kNone) {}

  /// A cluster's search, which can go on once there are more leaders.
  struct Search {
    std::array<std::uint32_t, 8> cells{};  ///< around it
    double width = 0;
    double least = 0;
    int nearest = kNone;
  };

  int count() const { return static_cast<int>(leaders_.size()); }

  Search search(const Cluster& cluster) const {
    Search found{.width = std::sqrt(cluster.variance), .least = reach_ * reach_};
    for (int corner = 0; corner < 1 << dimensions_; ++corner) {
      Motion::Vector place = cluster.at;
      for (int i = 0; i < dimensions_; ++i) place[i] += (corner >> i & 1) != 0 ? reach_ : -reach_;
      found.cells[corner] = cell_of(place);
    }
    go_on(found, cluster, 0);
    return found;
  }

  /// The number of the leader that `cluster` follows, which is a new one if it is the cluster
  /// itself. Its search has seen the first `seen` leaders.
  int leader_for(const Cluster& cluster, Search& found, int seen) {
    go_on(found, cluster, seen);
    if (found.nearest != kNone) return found.nearest;
    leaders_.push_back(
        {cluster.at, found.width, std::exchange(heads_[cell_of(cluster.at)], count())});
    return count() - 1;
  }

 private:
  static constexpr int kNone = -1;

  /// A cell lists its newest leader first.
  void go_on(Search& found, const Cluster& cluster, int seen) const {
    for (int corner = 0; corner < 1 << dimensions_; ++corner) {
      for (int index = heads_[found.cells[corner]]; index >= seen; index = leaders_[index].next) {
        const Leader& leader = leaders_[index];
        const double gap = squared_distance(leader.at, cluster.at) +
                           (leader.width - found.width) * (leader.width - found.width);
        if (gap < found.least || (gap == found.least && index < found.nearest)) {
          found.least = gap;
          found.nearest = index;
        }
      }
    }
  }

  struct Leader {
    Motion::Vector at;
    double width;
    int next;
  };

  std::uint32_t cell_of(const Motion::Vector& place) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    std::uint64_t hash = 0;
    for (int i = 0; i < dimensions_; ++i) {
      const double cell = std::floor((place[i] - origin_[i]) / (2 * reach_));
      hash += static_cast<std::uint64_t>(static_cast<Index>(std::clamp(cell, -1e18, 1e18)));
      hash = std::rotl(hash * kGoldenRatio, 32);
    }
    return static_cast<std::uint32_t>(hash & (heads_.size() - 1));
  }

  Motion::Vector origin_;
  double reach_;
  int dimensions_;
  std::vector<int> heads_;
  std::vector<Leader> leaders_;
};

/// Moments about a leader, with each member weighted by its height under the blur of the merge.
struct Moments {
  Motion::Vector leader{};
  Motion::Vector offset{};
  double squared_offset = 0;
  double variance = 0;
  double height = 0;

  void add(const Cluster& member, double blur, int dimensions) {
    const double weight = member.mass / half_power(member.variance + blur, dimensions);
    for (int i = 0; i < 3; ++i) offset[i] += weight * (member.at[i] - leader[i]);
    squared_offset += weight * squared_distance(member.at, leader);
    variance += weight * member.variance;
    height += weight;
  }

  Cluster cluster(double blur, int dimensions) const {
    Cluster result{leader, variance / height};
    result.mass = height * half_power(result.variance + blur, dimensions);
    double scatter = squared_offset / height;
    for (int i = 0; i < 3; ++i) {
      result.at[i] += offset[i] / height;
      scatter -= offset[i] / height * (offset[i] / height);
    }
    result.variance += std::max(scatter, 0.0) / dimensions;
    return result;
  }
};

}  // namespace

std::vector<Cluster> merged(const std::vector<Cluster>& clusters, double reach, int dimensions,
                            int threads) {
  constexpr Index kBlock = 4096;
  constexpr Index kPiece = 256;
  const double blur = reach * reach;
  Leaders leaders(clusters, reach, dimensions);
  std::vector<Moments> groups;
  // Threads search among the leaders of earlier blocks, which are nearly all.
  std::vector<Leaders::Search> searches(std::min(kBlock, std::ssize(clusters)));
  for (Index first = 0; first < std::ssize(clusters); first += kBlock) {
    const Index count = std::min(kBlock, std::ssize(clusters) - first);
    for_each_piece({0, count}, kPiece, first > 0 ? threads : 1, [&](Range piece) {
      for (Index i = piece.first; i < piece.end(); ++i)
        searches[i] = leaders.search(clusters[first + i]);
    });
    const int seen = leaders.count();
    for (Index i = 0; i < count; ++i) {
      const Cluster& cluster = clusters[first + i];
      const int group = leaders.leader_for(cluster, searches[i], seen);
      if (group == std::ssize(groups)) groups.push_back({cluster.at});
      groups[group].add(cluster, blur, dimensions);
    }
  }
  std::vector<Cluster> result;
  result.reserve(groups.size());
  for (const Moments& group : groups) result.push_back(group.cluster(blur, dimensions));
  return result;
}

}  // namespace gpudist::registration
