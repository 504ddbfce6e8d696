#include "fusion/registration/sketch.hpp"

#include <algorithm>
#include <bit>
#include <utility>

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

  /// The number of the leader that `cluster` follows, which is a new one if it is the cluster
  /// itself.
  int leader_for(const Cluster& cluster) {
    const double width = std::sqrt(cluster.variance);
    int nearest = kNone;
    double least = reach_ * reach_;
    for (int corner = 0; corner < 1 << dimensions_; ++corner) {
      Motion::Vector place = cluster.at;
      for (int i = 0; i < dimensions_; ++i) place[i] += (corner >> i & 1) != 0 ? reach_ : -reach_;
      for (int index = head(place); index != kNone; index = leaders_[index].next) {
        const Leader& leader = leaders_[index];
        const double gap = squared_distance(leader.at, cluster.at) +
                           (leader.width - width) * (leader.width - width);
        if (gap < least || (gap == least && index < nearest)) {
          least = gap;
          nearest = index;
        }
      }
    }
    if (nearest != kNone) return nearest;
    nearest = static_cast<int>(leaders_.size());
    leaders_.push_back({cluster.at, width, std::exchange(head(cluster.at), nearest)});
    return nearest;
  }

 private:
  static constexpr int kNone = -1;

  struct Leader {
    Motion::Vector at;
    double width;
    int next;
  };

  int& head(const Motion::Vector& place) {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    std::uint64_t hash = 0;
    for (int i = 0; i < dimensions_; ++i) {
      const double cell = std::floor((place[i] - origin_[i]) / (2 * reach_));
      hash += static_cast<std::uint64_t>(static_cast<Index>(std::clamp(cell, -1e18, 1e18)));
      hash = std::rotl(hash * kGoldenRatio, 32);
    }
    return heads_[hash & (heads_.size() - 1)];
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

std::vector<Cluster> merged(const std::vector<Cluster>& clusters, double reach, int dimensions) {
  const double blur = reach * reach;
  Leaders leaders(clusters, reach, dimensions);
  std::vector<Moments> groups;
  for (const Cluster& cluster : clusters) {
    const int group = leaders.leader_for(cluster);
    if (group == std::ssize(groups)) groups.push_back({cluster.at});
    groups[group].add(cluster, blur, dimensions);
  }
  std::vector<Cluster> result;
  result.reserve(groups.size());
  for (const Moments& group : groups) result.push_back(group.cluster(blur, dimensions));
  return result;
}

}  // namespace gpudist::registration
