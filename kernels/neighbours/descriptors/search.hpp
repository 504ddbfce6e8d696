#pragma once

// A batch of searches between packed images, in two steps.
//
// A *scan* finds, for each query and each split of the training image, the groups with the highest
// scores. *Settling* measures those groups' rows exactly, best group first, until the scores prove
// that no other row matters; if the list runs out before that, it measures every row.

#include "kernels/neighbours/descriptors/packed.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cuda::descriptors {

/// A key is a group's highest score, ordered as a signed integer, with its low bits replaced by the
/// group's number within its split, counted downwards.
inline constexpr int kGroupBits = 10;
inline constexpr int kGroupMask = (1 << kGroupBits) - 1;
inline constexpr int kMostSplitRows = kGroupRows << kGroupBits;

/// With this many, the lists of real descriptors next to never run out.
inline constexpr int kListedGroups = 6;

struct alignas(8) KeyList {
  std::array<int, kListedGroups> keys;  ///< highest first
};

/// Each query has a *slot* among those of the whole batch.
struct Search {
  int query_image = 0;
  int train_image = 0;
  int queries = 0;  ///< at most; a reverse search has only the survivors
  int splits = 0;
  int split_rows = 0;
  int first_scanner = 0;  ///< each takes one split for some queries
  int first_settler = 0;
  Index first_slot = 0;
  Index first_list = 0;
};

/// A forward match that awaits its reverse search.
struct Survivor {
  int query = 0;
  int train = 0;
};

struct Batch {
  PackedImages packed;
  const Search* searches = nullptr;
  int search_count = 0;
  int scanners = 0;
  int settlers = 0;
  int settler_queries = 0;  ///< at most a warp's lanes
  KeyList* lists = nullptr;
  /// Set for reverse searches, whose queries are the survivors' training rows.
  const Survivor* survivors = nullptr;
  const int* survivor_counts = nullptr;
};

/// A scan kernel, as the planner sees it.
struct ScanKernel {
  int scanner_queries = 0;
  int scanners_per_multiprocessor = 0;
  void (*launch)(const Batch& batch, const Stream& stream) = nullptr;
};

/// The steps that wgmma's scan pads such rows to; 0 if they are too wide for its registers.
constexpr int wgmma_steps(Code code, int steps) {
  const int fewest = code == Code::bits ? 1 : 4;
  const int most = code == Code::bits ? 2 : code == Code::bytes ? 8 : 16;
  int padded = fewest;
  while (padded < steps) padded *= 2;
  return padded <= most ? padded : 0;
}

ScanKernel wgmma_scan(Code code, int steps);
ScanKernel mma_scan(Code code);
ScanKernel mma75_scan(Code code);

/// Merges each query's neighbours, numbered from `first_row`, into `nearest[slot]`.
void settle_neighbours(const Batch& batch, Index first_row, TwoMeasured* nearest,
                       const Stream& stream);

/// Where a batch's matches go. A slot without a match has training row -1.
struct MatchSlots {
  MatchRule rule;
  Match* matches = nullptr;
  int* match_counts = nullptr;  ///< for each search, from 0
  /// Null unless the rule is mutual. A search's survivors start at its first slot.
  Survivor* survivors = nullptr;
  int* survivor_counts = nullptr;
};

/// A forward batch fills every slot; a reverse one empties those that it does not confirm.
void settle_matches(const Batch& batch, const MatchSlots& slots, const Stream& stream);

/// Copies the slots that hold a match to `kept`, in order.
void compact(const Match* slots, Index count, Match* kept, Buffer& scratch, const Stream& stream);

}  // namespace gpudist::cuda::descriptors
