#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/pair_list.hpp"
#include "fusion/motion.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist {

using SetPair = ImagePair;

inline constexpr double kLeastEffort = 0.1;
inline constexpr double kMostEffort = 100;

/// For each of some pairs of sets, the pose of b that maximises its cost against a. The points are
/// in host memory. A pair's result depends on its two sets and the settings alone.
struct Registration {
  PointSets sets;
  std::optional<PointSets> more_sets;  ///< numbered after those of `sets`
  PairList pairs;
  OverlapSettings settings;
  double effort = 1;  ///< scales the number of poses tried
};

/// A pair with an empty set has the identity, and costs 0.
struct Alignment {
  SetPair pair;
  Motion pose;
  double cost = 0;  ///< of Pose::from_row(pose.row(dimensions))
};

/// Takes the results in order, some at a time.
using AlignmentSink = std::function<void(std::span<const Alignment>)>;

std::vector<Index> set_sizes(const Registration& job);

// Each of these throws InputError for a value out of range.
void validate_effort(double effort);
void validate_pair(SetPair pair, Index sets);

}  // namespace gpudist
