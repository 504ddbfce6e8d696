#include "fusion/registration.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist {

std::vector<Index> set_sizes(const Registration& job) {
  std::vector<Index> sizes;
  const auto add = [&](const PointSets& sets) {
    for (Index set = 0; set < sets.sets(); ++set) sizes.push_back(sets.size_of(set));
  };
  add(job.sets);
  if (job.more_sets) add(*job.more_sets);
  return sizes;
}

void validate_effort(double effort) {
  if (!(effort >= kLeastEffort && effort <= kMostEffort)) {
    throw InputError("the effort must be from ", kLeastEffort, " to ", kMostEffort, ", not ",
                     effort);
  }
}

void validate_pair(SetPair pair, Index sets) {
  if (std::min(pair.a, pair.b) < 0 || std::max(pair.a, pair.b) >= sets) {
    throw InputError("there is no pair ", pair.a, ", ", pair.b, " among ", counted(sets, "set"));
  }
}

}  // namespace gpudist
