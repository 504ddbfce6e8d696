#pragma once

// A batch of searches between packed images, in two steps.
//
// The scan finds, for each query and each split of the training image, the groups with the highest
// scores. *Settling* goes through those groups, best first, until the scores prove that no other
// row matters; if the list runs out before that, it goes through every group.

#include "kernels/neighbours/scan/scan.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cuda::matches {

/// Each query has a *slot* among those of the whole batch.
struct Search {
  int query_image = 0;
  int train_image = 0;
  int queries = 0;  ///< at most; a reverse search has only the survivors
  int splits = 0;
  int split_tiles = 0;
  int first_settler = 0;
  Index first_slot = 0;
  Index first_list = 0;
  Index first_gathered = 0;  ///< the position of a reverse search's first query
};

/// A forward match that awaits its reverse search.
struct Survivor {
  int query = 0;
  int train = 0;
};

struct Batch {
  Ranking ranking;
  Coding coding;
  const scan::Image* images = nullptr;
  scan::GroupScan scan;
  const Search* searches = nullptr;
  int search_count = 0;
  int settlers = 0;
  int settler_queries = 0;  ///< at most a warp's lanes
  /// Set for reverse searches, whose queries are the survivors' training rows.
  const Survivor* survivors = nullptr;
  const int* survivor_counts = nullptr;
};

/// Cuts the searches into the scan's shares, and gathers the queries of reverse ones. `count`
/// starts at 0.
void share_out(const Batch& batch, int block_queries, scan::Share* shares, int* count,
               const Stream& stream);

/// Where a batch's matches go. A slot without a match has training row -1.
struct MatchSlots {
  MatchRule rule;
  Match* matches = nullptr;
  int* match_counts = nullptr;  ///< for each search, from 0
  /// Null unless the rule is mutual. A search's survivors start at its first slot.
  Survivor* survivors = nullptr;
  int* survivor_counts = nullptr;
  /// The groups that were opened beyond two for each match. It stops growing before it overflows.
  int* wasted_groups = nullptr;
};

/// A forward batch fills every slot; a reverse one empties those that it does not confirm.
void settle(const Batch& batch, const MatchSlots& slots, const Stream& stream);

/// Copies the slots that hold a match to `kept`, in order.
void compact(const Match* slots, Index count, Match* kept, Buffer& scratch, const Stream& stream);

/// Compacted matches, and where their verification goes. Device memory, by pair.
struct VerifiedBatch {
  Verification options;
  const std::array<const Keypoint*, 2>* keypoints = nullptr;
  const int* counts = nullptr;
  const Match* matches = nullptr;
  Match* sorted = nullptr;  ///< each pair's inliers, then its other matches
  TwoView* two_views = nullptr;
};

void verify(const VerifiedBatch& batch, Index pairs, const Stream& stream);

}  // namespace gpudist::cuda::matches
