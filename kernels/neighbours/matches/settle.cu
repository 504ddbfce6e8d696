// Turns a scan's lists into the rule's decisions. A warp takes up to 32 queries. First each lane
// merges one query's lists, and tries to dismiss it by their bounds alone. Then the whole warp
// takes each query that is left: it scores a group again, a row a lane, and measures the rows that
// matter.

#include <cuda_fp16.h>

#include "kernels/neighbours/matches/batch.hpp"
#include "kernels/neighbours/scan/measure.cuh"

namespace gpudist::cuda::matches {
namespace {

using scan::kGroupMask;
using scan::kListedGroups;
using scan::kStripGroups;
using scan::kStripRows;
using scan::kTileRows;

constexpr int kThreads = 64;
constexpr int kWarps = kThreads / kWarpThreads;
constexpr int kSharingThreads = 256;
constexpr double kHuge = 1e307;

/// One search, with its queries as they stand on the device.
struct OpenSearch {
  const Batch& batch;
  int index;
  const Search& search;
  const scan::Image& query;
  const scan::Image& train;
  int queries;
  const Survivor* survivors;

  __device__ OpenSearch(const Batch& all, int number)
      : batch(all),
        index(number),
        search(all.searches[number]),
        query(all.images[search.query_image]),
        train(all.images[search.train_image]),
        queries(all.survivors != nullptr ? all.survivor_counts[number] : search.queries),
        survivors(all.survivors != nullptr ? all.survivors + search.first_slot : nullptr) {}

  __device__ int query_row(int number) const {
    return survivors != nullptr ? survivors[number].train : number;
  }

  __device__ Levels levels(int number) const {
    return {batch.ranking, batch.coding,
            batch.scan.train.terms[query.first_position + query_row(number)]};
  }
};

/// A block takes one search.
__global__ void __launch_bounds__(kSharingThreads)
    share_search(const __grid_constant__ Batch batch, int block_queries, scan::Share* shares,
                 int* count) {
  __shared__ int first_share;
  const OpenSearch open(batch, blockIdx.x);
  const Search search = open.search;
  const int blocks = divide_up(open.queries, block_queries);
  if (threadIdx.x == 0) first_share = atomicAdd(count, blocks * search.splits);
  __syncthreads();
  const Index first_query =
      open.survivors != nullptr ? search.first_gathered : open.query.first_position;
  const int tiles = divide_up(open.train.count, kTileRows);
  for (int i = threadIdx.x; i < blocks * search.splits; i += kSharingThreads) {
    const int first = i % blocks * block_queries;
    const int split = i / blocks;
    shares[first_share + i] = {first_query + first,
                               open.train.first_position / kTileRows + split * search.split_tiles,
                               search.first_list + Index{first} * search.splits + split,
                               min(block_queries, open.queries - first),
                               min(search.split_tiles, tiles - split * search.split_tiles),
                               search.splits};
  }
  if (open.survivors == nullptr) return;
  const int pieces = 2 * batch.scan.train.steps;
#pragma unroll 4
  for (Index i = threadIdx.x; i < Index{open.queries} * pieces; i += kSharingThreads) {
    const auto query = static_cast<int>(i / pieces);
    const int piece = i - Index{query} * pieces;
    const std::uint8_t* row =
        batch.scan.train.plain_row(open.query.first_position + __ldg(&open.survivors[query].train));
    *reinterpret_cast<uint4*>(batch.scan.query.piece(first_query + query, piece)) =
        __ldg(reinterpret_cast<const uint4*>(row) + piece);
  }
}

/// A query's best groups over all splits.
struct Shortlist {
  static constexpr int kNoGroup = INT_MAX;

  struct Entry {
    int key;  ///< without its group
    int group;
  } entries[kListedGroups];

  /// Splits come in order, so ties keep the lower group.
  __device__ void fill(const OpenSearch& open, int query) {
    Entry best[kListedGroups];
    for (Entry& entry : best) entry = {INT_MIN, kNoGroup};
    const Search search = open.search;
    const int rows = open.train.count;
    for (int split = 0; split < search.splits; ++split) {
      const scan::KeyList list =
          open.batch.scan.lists[search.first_list + Index{query} * search.splits + split];
#pragma unroll
      for (const int key : list.keys) {
        Entry entry{key & ~kGroupMask,
                    split * search.split_tiles * (kTileRows / kStripRows * kStripGroups) +
                        (~key & kGroupMask)};
        if (scan::row_of_group(entry.group, 0) >= rows) continue;
        bool has_entered = false;
#pragma unroll
        for (Entry& held : best) {
          has_entered = has_entered || entry.key > held.key;
          const Entry displaced = held;
          if (has_entered) held = entry;
          if (has_entered) entry = displaced;
        }
      }
    }
    for (int i = 0; i < kListedGroups; ++i) entries[i] = best[i];
  }
};

/// The product of a query and this lane's member of the group that starts at position `first`. Each
/// team loads whole cache lines of its eight members, and `add` joins two words.
template <class Sum, class Add>
__device__ Sum multiply_group(const scan::PackedRows& packed, Index query, Index first, Add add) {
  const int pieces = 2 * packed.steps;
  const auto* a = reinterpret_cast<const uint4*>(packed.plain_row(query));
  const auto* b = reinterpret_cast<const uint4*>(
      packed.plain_row(first + scan::row_of_group(0, lane_index() - lane_in_team())));
  Sum sums[kTeamThreads] = {};
  for (int piece = lane_in_team(); piece < pieces; piece += kTeamThreads) {
    const uint4 x = __ldg(a + piece);
#pragma unroll
    for (int i = 0; i < kTeamThreads; ++i) {
      const uint4 y = __ldg(b + scan::row_of_group(0, i) * pieces + piece);
      sums[i] = add(x.x, y.x, add(x.y, y.y, add(x.z, y.z, add(x.w, y.w, sums[i]))));
    }
  }
  // At each level a lane keeps half of its rows, and hands over the rest.
#pragma unroll
  for (int lanes = kTeamThreads / 2; lanes > 0; lanes /= 2) {
    const bool keeps_upper = (lane_index() & lanes) != 0;
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      const Sum given = keeps_upper ? sums[i] : sums[i + lanes];
      sums[i] =
          (keeps_upper ? sums[i + lanes] : sums[i]) + __shfl_xor_sync(kAllLanes, given, lanes);
    }
  }
  return sums[0];
}

/// The level of that member, as a scan would give it.
template <bool kRounded>
__device__ int level_in_group(const Batch& batch, Index query, Index first) {
  const scan::PackedRows& packed = batch.scan.train;
  const int bias = packed.bias(first + scan::row_of_group(0, lane_index()));
  if (kRounded && batch.coding.code == Code::halves) {
    const auto add = [](unsigned x, unsigned y, float total) {
      const float2 p = __half22float2(reinterpret_cast<const __half2&>(x));
      const float2 q = __half22float2(reinterpret_cast<const __half2&>(y));
      return fmaf(p.x, q.x, fmaf(p.y, q.y, total));
    };
    return ordered(
        __float_as_int(multiply_group<float>(packed, query, first, add) + __int_as_float(bias)));
  }
  const auto count = [](unsigned x, unsigned y, int total) { return total + __popc(x & y); };
  const auto add = [](int x, int y, int total) { return __dp4a(x, y, total); };
  const int product = !kRounded && batch.coding.code == Code::bits
                          ? multiply_group<int>(packed, query, first, count)
                          : multiply_group<int>(packed, query, first, add);
  return product * batch.scan.multiplier + bias;
}

/// Finds the rule's decision for one query, for which bounds on the second distance mostly suffice.
template <bool kRounded>
class Decision {
 public:
  __device__ Decision(const OpenSearch& open, const MatchRule& rule, int query)
      : open_(open), rule_(rule), query_(query), levels_(open.levels(query)) {}

  /// One lane's work.
  __device__ bool is_dismissed(const Shortlist& list) const {
    const auto [first, second] = std::pair(list.entries[0], list.entries[1]);
    if (second.group == Shortlist::kNoGroup) return false;
    const auto most = [&](const Shortlist::Entry& entry) {
      const Index strip = open_.train.first_position / kStripRows + entry.group / kStripGroups;
      return levels_.most_measure(entry.key,
                                  kRounded ? open_.batch.scan.train.strip_slacks[strip] : 0);
    };
    const double best = least(first.key | kGroupMask);
    const double runner_up = fmax(most(first), most(second));
    return fabs(best) < kHuge && fabs(runner_up) < kHuge && !accepts(best, runner_up);
  }

  /// The whole warp's. Returns how many groups it opened.
  __device__ int search(const Shortlist& list) {
    constexpr int kLast = kListedGroups - 1;
    // The last entry bounds all unlisted groups too. If it leaves the decision open, later turns
    // start afresh and go through every group.
    for (int turn = 0;; ++turn) {
      int group = turn - kLast;
      if (turn <= kLast) {
        const auto [key, listed] = list.entries[turn];
        if (listed == Shortlist::kNoGroup ||
            is_met(least(key | kGroupMask), listed / kStripGroups * kStripRows))
          return turn;
        if (turn < kLast) group = listed;
        if (turn == kLast) found = {};
      }
      if (scan::row_of_group(group, 0) >= open_.train.count) return turn;
      search_group(group);
    }
  }

  TwoMeasured found;

 private:
  __device__ double least(int level) const {
    return levels_.least_measure(level) - (kRounded ? open_.batch.ranking.underflow : 0);
  }

  __device__ bool accepts(double best, double second) const {
    return rule_.accepts(best, second, open_.query.count, open_.train.count);
  }

  /// Whether no row changes the decision whose measure is above `bound`, or equal to it from
  /// `first_row` on.
  __device__ bool is_met(double bound, int first_row) const {
    if (found.index[0] < 0) return false;
    const bool has_second = found.index[1] >= 0;
    if (has_second && bound > -kHuge && !accepts(min(bound, found.distance[0]), found.distance[1]))
      return true;
    if (!(found.distance[0] < bound || (found.distance[0] == bound && found.index[0] < first_row)))
      return false;
    if (has_second && found.distance[1] <= bound) return true;
    return accepts(found.distance[0], min(bound, kHuge));
  }

  __device__ void search_group(int group) {
    const Batch& batch = open_.batch;
    const int query_row = open_.query_row(query_);
    const int own_row = scan::row_of_group(group, lane_index());
    const int level =
        level_in_group<kRounded>(batch, open_.query.first_position + query_row,
                                 open_.train.first_position + scan::row_of_group(group, 0));
    for (bool waits = own_row < open_.train.count;;) {
      int highest = waits ? level : INT_MIN;
      for (int lanes = 1; lanes < kWarpThreads; lanes *= 2)
        highest = max(highest, __shfl_xor_sync(kAllLanes, highest, lanes));
      const int lane = __ffs(__ballot_sync(kAllLanes, waits && level == highest)) - 1;
      const int row = scan::row_of_group(group, lane);
      double measure = least(highest);
      // Rounded bounds of different levels may be equal.
      if (lane < 0 || is_met(measure, kRounded ? 0 : row)) return;
      if constexpr (kRounded) {
        const Index row_bytes = batch.ranking.format.row_bytes();
        measure = scan::team_distance(batch.ranking, open_.query.rows + query_row * row_bytes,
                                      open_.train.rows + row * row_bytes);
      }
      found.offer(row, measure);
      waits = waits && lane != lane_index();
    }
  }

  const OpenSearch& open_;
  const MatchRule& rule_;
  int query_;
  Levels levels_;
};

/// Returns whether the query matches.
__device__ bool record(const OpenSearch& open, const MatchSlots& slots, int query,
                       const TwoMeasured& found) {
  const int pick = slots.rule.choose(found, open.query.count, open.train.count);
  Match* matches = slots.matches + open.search.first_slot;
  bool is_match = pick >= 0;
  if (open.survivors != nullptr) {
    is_match = pick == open.survivors[query].query;
    if (!is_match) matches[open.survivors[query].query].rows[1] = -1;
  } else {
    matches[query] = {{query, pick}, is_match ? found.distance[0] : 0};
    if (is_match && slots.survivors != nullptr) {
      const int place = atomicAdd(&slots.survivor_counts[open.index], 1);
      slots.survivors[open.search.first_slot + place] = {query, pick};
      return true;
    }
  }
  if (is_match) atomicAdd(&slots.match_counts[open.index], 1);
  return is_match;
}

// Warps mostly wait for memory, so as many as the registers allow should be resident.
template <bool kRounded>
__global__ void __launch_bounds__(kThreads, kRounded ? 8 : 10)
    settle_queries(const __grid_constant__ Batch batch, const __grid_constant__ MatchSlots slots) {
  __shared__ Shortlist shortlists[kWarps][kWarpThreads];
  const int warp = threadIdx.x / kWarpThreads;
  const int settler = blockIdx.x * kWarps + warp;
  if (settler >= batch.settlers) return;
  const auto first_of = [&](int search) { return batch.searches[search].first_settler; };
  const OpenSearch open(batch, find_last_at_most(batch.search_count, first_of, settler));
  // Few queries are spread over all of the search's warps.
  const int warps = divide_up(open.search.queries, batch.settler_queries);
  const int warp_queries = divide_up(open.queries, warps);
  const int first_query = (settler - open.search.first_settler) * warp_queries;
  const int query = first_query + lane_index();
  const bool has_query = lane_index() < warp_queries && query < open.queries;

  bool is_open = false;
  if (has_query) {
    Shortlist& list = shortlists[warp][lane_index()];
    list.fill(open, query);
    is_open = !Decision<kRounded>(open, slots.rule, query).is_dismissed(list);
  }
  __syncwarp();
  TwoMeasured own;  // stays empty if the query is dismissed
  int opened = 0;
  for (unsigned left = __ballot_sync(kAllLanes, is_open); left != 0; left &= left - 1) {
    const int lane = __ffs(left) - 1;
    Decision<kRounded> decision(open, slots.rule, first_query + lane);
    opened += decision.search(shortlists[warp][lane]);
    if (lane == lane_index()) own = decision.found;
  }
  const bool is_match = has_query && record(open, slots, query, own);
  if constexpr (kRounded) {
    const int wasted = opened - 2 * __popc(__ballot_sync(kAllLanes, is_match));
    if (lane_index() == 0 && wasted > 0 && *slots.wasted_groups < 1 << 28)
      atomicAdd(slots.wasted_groups, min(wasted, 1 << 16));
  }
}

}  // namespace

void share_out(const Batch& batch, int block_queries, scan::Share* shares, int* count,
               const Stream& stream) {
  share_search<<<batch.search_count, kSharingThreads, 0, stream.get()>>>(batch, block_queries,
                                                                         shares, count);
  check_launch();
}

void settle(const Batch& batch, const MatchSlots& slots, const Stream& stream) {
  const auto kernel = batch.coding.is_rounded ? settle_queries<true> : settle_queries<false>;
  kernel<<<divide_up(batch.settlers, kWarps), kThreads, 0, stream.get()>>>(batch, slots);
  check_launch();
}

}  // namespace gpudist::cuda::matches
