#pragma once

#include <functional>
#include <span>

#include "core/pair_list.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist {

/// How matching a collection divides its memory. The pairs are taken a *window* at a time. A
/// window whose images do not fit together is regrouped into *batches* that do.
struct CollectionPlan {
  Index held_rows = 0;  ///< the most descriptors that the matcher holds at once
  Index window_pairs = 0;
  Index scratch_bytes = 0;  ///< for the back end's own use
};

struct CollectionJob {
  std::span<const RowSource> images;
  const PairList& pairs;
  std::span<const RowSource> keypoints;  ///< of each image, or none
};

/// Keeps the host and the device each within `memory_limit`, for a matcher that takes
/// `bytes_per_row` for a descriptor. Throws InputError if the images of some pair do not fit.
CollectionPlan plan_collection(const CollectionJob& job, Index bytes_per_row, Index memory_limit);

/// The calls of a CollectionMatcher, but the rows have yet to be read.
struct MatcherCalls {
  std::function<void(std::span<const Index> offsets, const RowSource& rows)> hold;
  std::function<void(std::span<const ImagePair> pairs, const PairSink& sink)> match;
  std::function<void(const RowSource& keypoints)> verify_by;
};

/// Hands the matches of every pair to `sink`, in the order of the pairs. Images that are in no
/// pair are not read. The time spent on restoring the order counts as `timings.write`.
void match_collection(const MatcherCalls& matcher, const CollectionJob& job,
                      const CollectionPlan& plan, const PairSink& sink, Timings& timings);

}  // namespace gpudist
