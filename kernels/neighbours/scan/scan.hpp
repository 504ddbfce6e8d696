#pragma once

// The *scan*: the scores of packed queries against packed training rows, on the tensor cores, for
// rows of any width. It keeps either the rows that pass a sieve, or the best groups of rows.

#include "kernels/neighbours/scan/packed.hpp"
#include "kernels/runtime/resources.hpp"
#include "neighbours/levels.hpp"

namespace gpudist::cuda::scan {

void pack(const PackTask& task, const Stream& stream);

/// What a block does at a time: some queries against one *split* of the training rows. Each query
/// has a *list* for each split.
struct Share {
  Index first_query = 0;  ///< a position, and the start of a strip
  Index first_tile = 0;
  Index first_list = 0;  ///< the next query's is `splits` further on
  int queries = 0;
  int tiles = 0;
  int splits = 0;
};

/// A list of these starts with one whose score is the number of the rest, stored or not.
struct alignas(8) Candidate {
  int score;
  int position;  ///< within its split
};

/// Of a list, besides its capacity: the first, and room for what a thread stores at once.
inline constexpr int kSpareEntries = 9;

struct SieveScan {
  PackedRows query, train;
  int queries = 0;
  int block_queries = 0;
  int tiles = 0;
  int splits = 0;
  int split_tiles = 0;
  int capacity = 0;  ///< of a list
  const Sieve* sieves = nullptr;
  Candidate* lists = nullptr;

  GPUDIST_HOST_DEVICE int blocks() const { return (queries + block_queries - 1) / block_queries; }
  GPUDIST_HOST_DEVICE int shares() const { return blocks() * splits; }

  /// Shares that run at the same time read the same rows.
  GPUDIST_HOST_DEVICE Share share(int index) const {
    const int first = index % blocks() * block_queries;
    const int split = index / blocks();
    return {first,
            split * split_tiles,
            Index{first} * splits + split,
            std::min(+block_queries, queries - first),
            std::min(+split_tiles, tiles - split * split_tiles),
            splits};
  }

  GPUDIST_HOST_DEVICE Candidate* list(Index index) const {
    return lists + index * (capacity + kSpareEntries);
  }
};

/// A *group* is the 32 rows of a strip that one lane of a quad sees. A *key* is a group's highest
/// level, with its low bits replaced by the group's number within its split, counted downwards.
inline constexpr int kGroupBits = 10;
inline constexpr int kGroupMask = (1 << kGroupBits) - 1;
inline constexpr int kStripGroups = 4;
inline constexpr int kMostSplitTiles = (kStripRows / kStripGroups << kGroupBits) / kTileRows;

GPUDIST_HOST_DEVICE constexpr int row_of_group(int group, int member) {
  return group / kStripGroups * kStripRows + member / 2 * 8 + group % kStripGroups * 2 + member % 2;
}

/// With this many, the lists of real descriptors next to never run out.
inline constexpr int kListedGroups = 6;

struct alignas(8) KeyList {
  std::array<int, kListedGroups> keys;  ///< highest first
};

struct GroupScan {
  PackedRows query, train;
  int multiplier = 0;
  const Share* share_list = nullptr;
  const int* share_count = nullptr;
  KeyList* lists = nullptr;

  // These two are for the device.
  GPUDIST_HOST_DEVICE int shares() const { return *share_count; }
  GPUDIST_HOST_DEVICE Share share(int index) const { return share_list[index]; }
};

/// A scan kernel, as a planner sees it. Each of its blocks takes shares until none is left.
struct ScanKernel {
  int block_queries = 0;
  int blocks_per_multiprocessor = 0;
  void (*sieve)(const SieveScan&, int blocks, const Stream&) = nullptr;
  void (*list_groups)(const GroupScan&, int blocks, const Stream&) = nullptr;
};

inline constexpr int kMostNarrowSteps = 8;

ScanKernel narrow_wgmma_scan(Code code);
ScanKernel wide_wgmma_scan(Code code);
ScanKernel mma_scan(Code code);
ScanKernel mma75_scan(Code code);

}  // namespace gpudist::cuda::scan
