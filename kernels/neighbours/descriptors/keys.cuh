#pragma once

// What the scans share: finding their work, and turning products into lists of keys.

#include <climits>

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/descriptors/search.hpp"

namespace gpudist::cuda::descriptors {

/// One search, with its queries as they stand on the device.
struct OpenSearch {
  int index;
  Search search;
  Image query;
  Image train;
  int queries;
  const Survivor* survivors;

  /// The search of a scanner or of a settler. The whole warp calls it.
  __device__ OpenSearch(const Batch& batch, int Search::*first, int worker)
      : index(find(batch, first, worker)),
        search(batch.searches[index]),
        query(batch.packed.images[search.query_image]),
        train(batch.packed.images[search.train_image]),
        queries(batch.survivors != nullptr ? batch.survivor_counts[index] : search.queries),
        survivors(batch.survivors != nullptr ? batch.survivors + search.first_slot : nullptr) {}

  __device__ static int find(const Batch& batch, int Search::*first, int worker) {
    const auto first_of = [&](int search) { return batch.searches[search].*first; };
    return find_last_at_most(batch.search_count, first_of, worker);
  }

  /// The row of a query; numbers past the last query stand for it.
  __device__ int query_row(int number) const {
    number = min(number, queries - 1);
    return survivors != nullptr ? survivors[number].train : number;
  }

  __device__ Index first_list(int number) const {
    return search.first_list + Index{number} * search.splits;
  }
};

/// One scanner's share of its search.
struct ScanShare : OpenSearch {
  int split;
  int first_query;
  Index first_tile;
  unsigned rounds;

  __device__ ScanShare(const Batch& batch, int scanner, int scanner_queries)
      : OpenSearch(batch, &Search::first_scanner, scanner),
        split((scanner - search.first_scanner) % search.splits),
        first_query((scanner - search.first_scanner) / search.splits * scanner_queries),
        first_tile(Place::of(train, split * search.split_rows).tile),
        rounds(divide_up(min(search.split_rows, train.count - split * search.split_rows),
                         kRoundRows)) {}
};

/// Between a float's bits and an integer of the same order, either way.
__device__ inline int ordered(int bits) { return bits ^ (bits >> 31 & INT_MAX); }

/// One query's best groups, among those of one lane. `Sum` is int or float.
template <class Sum>
class Selection {
 public:
  __device__ Selection() {
    for (int& key : list_.keys) key = INT_MIN;
  }

  /// Takes two rows into the open group, which they start if `is_first`.
  __device__ void add(Sum even, Sum odd, uint2 biases, int doubling, bool is_first) {
    if constexpr (std::is_integral_v<Sum>) {
      const int even_score = even * static_cast<unsigned>(doubling) + biases.x;
      const int odd_score = odd * static_cast<unsigned>(doubling) + biases.y;
      open_ = is_first ? max(even_score, odd_score) : __vimax3_s32(open_, even_score, odd_score);
    } else {
      const float larger =
          fmaxf(fmaf(even, 2, __uint_as_float(biases.x)), fmaf(odd, 2, __uint_as_float(biases.y)));
      open_ = is_first ? larger : fmaxf(open_, larger);
    }
  }

  __device__ void close_group(unsigned round) {
    const int score =
        std::is_integral_v<Sum> ? static_cast<int>(open_) : ordered(__float_as_int(open_));
    insert((score | kGroupMask) ^ (round * kQuadThreads + lane_in_quad()));
  }

  /// Merges the lists of a quad's lanes, and stores them as a query's.
  __device__ void store(const Batch& batch, const ScanShare& share, int query) {
#pragma unroll 1
    for (int lanes = 1; lanes < kQuadThreads; lanes *= 2) {
      const KeyList own = list_;
      for (const int key : own.keys) insert(__shfl_xor_sync(kAllLanes, key, lanes));
    }
    if (lane_in_quad() == 0 && query < share.queries) {
      batch.lists[share.first_list(query) + share.split] = list_;
    }
  }

 private:
  __device__ void insert(int key) {
#pragma unroll
    for (int& held : list_.keys) {
      const int lower = min(held, key);
      held = max(held, key);
      key = lower;
    }
  }

  Sum open_;
  KeyList list_;
};

template <Code kCode>
using SumOf = std::conditional_t<kCode == Code::halves, float, int>;

}  // namespace gpudist::cuda::descriptors
