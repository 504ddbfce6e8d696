#pragma once

// What a scan does with its products. A thread has one *sink* for each two of its queries, which
// are eight apart, and gives it their products with its share of a strip: element 4 * octet + 2 *
// half + odd is that of query `half` and row 8 * octet + 2 * lane_in_quad() + odd. Floats come as
// bits.

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/scan/scan.hpp"

namespace gpudist::cuda::scan {

using StripSums = int[kStripRows / 2];

/// Those of this thread's rows.
struct StripBiases {
  int4 fours[kStripRows / 16];

  __device__ explicit StripBiases(const void* all) {
#pragma unroll
    for (int i = 0; i < kStripRows / 16; ++i)
      fours[i] = static_cast<const int4*>(all)[i * kQuadThreads + lane_in_quad()];
  }
};

template <Code kCode>
struct Scores {
  static constexpr bool kIsFloat = is_float(kCode);

  /// Turns products into scores, in place.
  __device__ static void add_biases(StripSums& sums, const StripBiases& biases,
                                    PerHalf<int> multipliers) {
#pragma unroll
    for (int pair = 0; pair < kStripRows / 16; ++pair) {
      const int4 four = biases.fours[pair];
      const int own[] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        int& sum = sums[8 * pair + i];
        const int bias = own[i / 4 * 2 + i % 2];
        sum = kIsFloat ? __float_as_int(__int_as_float(sum) + __int_as_float(bias))
                       : static_cast<unsigned>(sum) * multipliers[i / 2 % 2] + bias;
      }
    }
  }

  /// Of one query, in `kOctets` octets from `first` on.
  template <int kOctets>
  __device__ static int highest(const StripSums& scores, int half, int first) {
    const int* own = scores + 4 * first + 2 * half;
    int best = own[0];
#pragma unroll
    for (int i = 0; i < kOctets; ++i) {
      const int even = own[4 * i];
      const int odd = own[4 * i + 1];
      if constexpr (kIsFloat) {
        const float larger = fmaxf(__int_as_float(even), __int_as_float(odd));
        best = __float_as_int(i == 0 ? larger : fmaxf(__int_as_float(best), larger));
      } else {
        best = i == 0 ? max(even, odd) : __vimax3_s32(best, even, odd);
      }
    }
    return best;
  }

  __device__ static bool reaches(int score, int bar) {
    return kIsFloat ? __int_as_float(score) >= __int_as_float(bar) : score >= bar;
  }
};

/// Lists the rows that pass their query's sieve.
template <Code kCode>
class SieveSink {
 public:
  using Job = SieveScan;

  /// `upper` is the first query's number in the share. `counts` is shared memory, for each query.
  __device__ SieveSink(const Job& job, const Share& share, int upper, int* counts)
      : job_(job), list_(job.list(share.first_list + upper * job.splits)), counts_(counts + upper) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = upper + 8 * half;
      const Sieve sieve = query < share.queries ? job.sieves[share.first_query + query] : Sieve{};
      multipliers_[half] = sieve.multiplier;
      bars_[half] = sieve.bar;
      if (lane_in_quad() == 0) counts_[8 * half] = 0;
    }
    __syncwarp();
  }

  /// A *part* is one query's eight scores in four octets. Few parts have a row that passes. Those
  /// are picked without branches, so that the lanes of a warp list theirs at the same time.
  __device__ __forceinline__ void take(StripSums& scores, const StripBiases& biases, int strip) {
    constexpr int kParts = kStripRows / 16;
    Scores<kCode>::add_biases(scores, biases, multipliers_);
    unsigned passing = 0;
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      const int best = Scores<kCode>::template highest<4>(scores, part % 2, part / 2 * 4);
      if (Scores<kCode>::reaches(best, bars_[part % 2])) passing |= 1 << part;
    }
    for (; passing != 0; passing &= passing - 1) {
      const unsigned part = passing & -passing;
      const bool is_lower = (part & 0xAA) != 0, is_odd = (part & 0xCC) != 0, is_late = part > 8;
      const int bar = is_lower ? bars_.lower : bars_.upper;
      int picked[8];
      int count = 0;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const auto at = [&](int quarter) {
          const int place = 16 * quarter + i / 2 * 4 + i % 2;
          return choose(is_lower, scores[place + 2], scores[place]);
        };
        picked[i] = choose(is_late, choose(is_odd, at(3), at(2)), choose(is_odd, at(1), at(0)));
        count += Scores<kCode>::reaches(picked[i], bar);
      }
      const int place = atomicAdd(counts_ + (is_lower ? 8 : 0), count);
      const int first =
          strip * kStripRows + (is_late ? 64 : 0) + (is_odd ? 32 : 0) + 2 * lane_in_quad();
      Candidate* list = list_of(is_lower) + 1 + min(place, job_.capacity);
#pragma unroll
      for (int i = 0, next = 0; i < 8; ++i) {
        const bool passes = Scores<kCode>::reaches(picked[i], bar);
        store_if(passes, list + next, picked[i], first + i / 2 * 8 + i % 2);
        next += passes;
      }
    }
    __syncwarp();
  }

  __device__ void finish(const Share& share, int upper) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (lane_in_quad() == 0 && upper + 8 * half < share.queries)
        list_of(half)->score = counts_[8 * half];
    }
  }

 private:
  __device__ Candidate* list_of(int half) const {
    return list_ + Index{8 * half * job_.splits} * (job_.capacity + kSpareEntries);
  }

  const Job& job_;
  Candidate* list_;
  int* counts_;
  PerHalf<int> multipliers_, bars_;
};

/// Lists each query's best groups.
template <Code kCode>
class GroupSink {
 public:
  using Job = GroupScan;

  __device__ GroupSink(const Job& job, const Share& /*share*/, int /*upper*/, int* /*counts*/)
      : job_(job) {
#pragma unroll
    for (int i = 0; i < kListedGroups; ++i) lists_.upper.keys[i] = lists_.lower.keys[i] = INT_MIN;
  }

  __device__ __forceinline__ void take(StripSums& scores, const StripBiases& biases, int strip) {
    Scores<kCode>::add_biases(scores, biases, {job_.multiplier, job_.multiplier});
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int best = Scores<kCode>::template highest<kStripRows / 8>(scores, half, 0);
      const int level = is_float(kCode) ? ordered(best) : best;
      insert(lists_[half], (level | kGroupMask) ^ (strip * kStripGroups + lane_in_quad()));
    }
  }

  /// Merges the lists of a quad's lanes.
  __device__ void finish(const Share& share, int upper) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll 1
      for (int lanes = 1; lanes < kQuadThreads; lanes *= 2) {
        const KeyList own = lists_[half];
        for (const int key : own.keys) insert(lists_[half], __shfl_xor_sync(kAllLanes, key, lanes));
      }
      const int query = upper + 8 * half;
      if (lane_in_quad() == 0 && query < share.queries)
        job_.lists[share.first_list + query * share.splits] = lists_[half];
    }
  }

 private:
  __device__ static void insert(KeyList& list, int key) {
#pragma unroll
    for (int& held : list.keys) {
      const int lower = min(held, key);
      held = max(held, key);
      key = lower;
    }
  }

  const Job& job_;
  PerHalf<KeyList> lists_;
};

}  // namespace gpudist::cuda::scan
