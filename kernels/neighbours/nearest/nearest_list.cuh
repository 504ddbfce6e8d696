#pragma once

// One query's k nearest rows, for any k, kept in order by a whole block.

#include "neighbours/distances.hpp"

namespace gpudist::cuda {

inline constexpr int kListThreads = 128;

/// Candidates that beat the list's last entry wait in shared memory, and are merged in batches.
/// Every thread of the block makes every call.
class NearestList {
 public:
  static constexpr int kBatch = 4 * kListThreads;

  struct Waiting {
    __device__ Waiting() {}  // shared memory cannot be initialised
    union {
      Neighbour items[kBatch];
    };
    int count;
  };

  __device__ NearestList(Neighbour* list, Index k, Waiting& waiting)
      : list_(list), k_(k), waiting_(waiting), last_(list[k - 1]) {
    if (threadIdx.x == 0) waiting.count = 0;
    __syncthreads();
  }

  /// As of the latest merge.
  __device__ const Neighbour& last() const { return last_; }

  /// As of the latest merge.
  __device__ bool holds(const Neighbour& entry) const {
    const Index rank = rank_among(list_, k_, entry);
    return rank < k_ && !is_nearer(entry, list_[rank]);
  }

  /// Takes a candidate from each thread; an empty one is never taken.
  __device__ void offer(const Neighbour& candidate) {
    const bool enters = is_nearer(candidate, last_);
    if (enters) waiting_.items[atomicAdd(&waiting_.count, 1)] = candidate;
    count_ += __syncthreads_count(enters);
    if (count_ > kBatch - kListThreads || count_ >= 2 * k_) merge();
  }

  __device__ void merge() {
    if (count_ == 0) return;
    merge_waiting(list_, k_, waiting_, count_);
    count_ = 0;
    last_ = list_[k_ - 1];
  }

 private:
  /// Being static, it leaves the members in registers.
  __device__ __noinline__ static void merge_waiting(Neighbour* list, Index k, Waiting& waiting,
                                                    int all) {
    sort(waiting.items, all);
    const Neighbour* items = waiting.items;
    const int count = static_cast<int>(min(Index{all}, k));
    Index places[kBatch / kListThreads];
#pragma unroll
    for (int turn = 0; turn < kBatch / kListThreads; ++turn) {
      const int i = turn * kListThreads + threadIdx.x;
      places[turn] = i < count ? i + rank_among(list, k, items[i]) : k;
    }
    // Entries only move towards the end, so they are taken from there.
    for (Index end = k; end > 0; end -= kListThreads) {
      const Index i = end - 1 - threadIdx.x;
      const Neighbour entry = list[max(i, Index{0})];
      const Index shift = i >= 0 ? rank_among(items, count, entry) : 0;
      if (__syncthreads_or(shift != 0) == 0) break;
      if (shift != 0 && i + shift < k) list[i + shift] = entry;
    }
#pragma unroll
    for (int turn = 0; turn < kBatch / kListThreads; ++turn) {
      if (places[turn] < k) list[places[turn]] = items[turn * kListThreads + threadIdx.x];
    }
    if (threadIdx.x == 0) waiting.count = 0;
    __syncthreads();
  }

  /// How many of some sorted entries precede `entry`.
  __device__ static Index rank_among(const Neighbour* sorted, Index count, const Neighbour& entry) {
    Index first = 0;
    while (first < count) {
      const Index middle = (first + count) / 2;
      if (is_nearer(sorted[middle], entry)) {
        first = middle + 1;
      } else {
        count = middle;
      }
    }
    return first;
  }

  /// A bitonic sort whose exchanges all point one way, so that it needs no padding.
  __device__ static void sort(Neighbour* items, int count) {
    for (int run = 1; run < count; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int pair = threadIdx.x;; pair += kListThreads) {
          const int low = 2 * pair - (pair & (gap - 1));
          const int high = low ^ (gap == run ? 2 * run - 1 : gap);
          if (low >= count) break;
          if (high >= count) continue;
          const Neighbour a = items[low];
          const Neighbour b = items[high];
          if (is_nearer(b, a)) {
            items[low] = b;
            items[high] = a;
          }
        }
        __syncthreads();
      }
    }
  }

  Neighbour* list_;
  Index k_;
  Waiting& waiting_;
  Neighbour last_;
  int count_ = 0;
};

}  // namespace gpudist::cuda
