// Turns a scan's lists into exact answers. A warp takes up to 32 queries. First each lane merges
// one query's lists, and tries to dismiss it by their bounds alone; then the whole warp measures
// groups for each query that is left, a row a lane.

#include "kernels/neighbours/descriptors/exact.cuh"

namespace gpudist::cuda::descriptors {
namespace {

constexpr int kThreads = 64;
constexpr int kWarps = kThreads / kWarpThreads;
static_assert(kGroupRows == kWarpThreads);

/// A query's best groups over all splits.
struct Shortlist {
  static constexpr int kNoRow = INT_MAX;

  struct Entry {
    int key;  ///< without its group
    int first_row;
  } entries[kListedGroups];

  /// Splits come in order, so ties keep the lower row.
  __device__ void fill(const Batch& batch, const OpenSearch& open, int query) {
    Entry best[kListedGroups];
    for (Entry& entry : best) entry = {INT_MIN, kNoRow};
    for (int split = 0; split < open.search.splits; ++split) {
      const KeyList list = batch.lists[open.first_list(query) + split];
#pragma unroll
      for (const int key : list.keys) {
        Entry entry{key & ~kGroupMask,
                    split * open.search.split_rows + (~key & kGroupMask) * kGroupRows};
        if (entry.first_row >= open.train.count) continue;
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

/// Whether a rank's row beats every row from `first_row` on whose measure is at least `bound`, and
/// every row whose measure is larger.
__device__ bool is_final(const TwoMeasured& nearest, int rank, double bound, Index first_row) {
  return nearest.index[rank] >= 0 &&
         (nearest.distance[rank] < bound ||
          (nearest.distance[rank] == bound && nearest.index[rank] < first_row));
}

/// Offers the best two of a group, whose rows' measures the lanes hold.
__device__ void offer_group(double measure, Index first_row, TwoMeasured& nearest) {
#pragma unroll 1
  for (int rank = 0; rank < 2; ++rank) {
    double least = measure;
    for (int lanes = 1; lanes < kWarpThreads; lanes *= 2)
      least = min(least, __shfl_xor_sync(kAllLanes, least, lanes));
    if (least == INFINITY || is_final(nearest, 1, least, first_row)) return;
    const int lane = __ffs(__ballot_sync(kAllLanes, measure == least)) - 1;
    nearest.offer(first_row + lane, least);
    if (lane == lane_index()) measure = INFINITY;
  }
}

/// Wants both neighbours of every query, merged with those of earlier rows.
struct NeighbourGoal {
  Index first_row;
  TwoMeasured* nearest;

  __device__ TwoMeasured start(const OpenSearch& open, int query) const {
    return nearest[open.search.first_slot + query];
  }
  __device__ bool dismisses(const OpenSearch& open, int query, const Shortlist& list,
                            const Bounds& bounds) const {
    return is_final(start(open, query), 1, bounds.below(list.entries[0].key), first_row);
  }
  __device__ bool is_met(const OpenSearch&, const TwoMeasured& found, double bound, int row) const {
    return is_final(found, 1, bound, first_row + row);
  }
  __device__ void finish(const OpenSearch& open, int query, const TwoMeasured& found) const {
    if (found.index[0] >= 0) nearest[open.search.first_slot + query] = found;
  }
};

/// Wants the rule's decision, for which bounds on the second distance mostly suffice.
struct MatchGoal {
  static constexpr Index first_row = 0;
  MatchSlots slots;

  __device__ TwoMeasured start(const OpenSearch&, int) const { return {}; }

  __device__ bool dismisses(const OpenSearch& open, int, const Shortlist& list,
                            const Bounds& bounds) const {
    const double best = bounds.below(list.entries[0].key);
    const double second = bounds.above(list.entries[1].key);
    return list.entries[1].first_row != Shortlist::kNoRow && fabs(best) < 1e307 &&
           fabs(second) < 1e307 && !accepts(open, best, second);
  }

  __device__ bool is_met(const OpenSearch& open, const TwoMeasured& found, double bound,
                         int row) const {
    if (!is_final(found, 0, bound, row)) return false;
    if (found.index[1] >= 0 &&
        (found.distance[1] <= bound || !accepts(open, found.distance[0], found.distance[1]))) {
      return true;
    }
    return accepts(open, found.distance[0], min(bound, 1e307));
  }

  __device__ void finish(const OpenSearch& open, int query, const TwoMeasured& found) const {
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
        return;
      }
    }
    if (is_match) atomicAdd(&slots.match_counts[open.index], 1);
  }

 private:
  __device__ bool accepts(const OpenSearch& open, double best, double second) const {
    return slots.rule.accepts(best, second, open.query.count, open.train.count);
  }
};

/// The whole warp measures one query's groups until the goal is met.
template <bool kRounded, class Goal>
__device__ TwoMeasured search_groups(const PackedImages& packed, const OpenSearch& open,
                                     const Goal& goal, int query, const Shortlist& list) {
  constexpr int kLast = kListedGroups - 1;
  const int query_row = open.query_row(query);
  const Bounds bounds(packed, packed.terms_of(open.query, query_row));
  TwoMeasured found = goal.start(open, query);
  // The last entry bounds all unlisted groups too. If it leaves the goal open, later turns start
  // afresh and go through every group.
  for (int turn = 0;; ++turn) {
    int first_row = (turn - kLast) * kGroupRows;
    if (turn <= kLast) {
      const auto [key, listed_row] = list.entries[turn];
      if (listed_row == Shortlist::kNoRow ||
          goal.is_met(open, found, bounds.below(key), listed_row))
        break;
      if (turn < kLast) first_row = listed_row;
      if (turn == kLast) found = goal.start(open, query);
    }
    if (first_row >= open.train.count) break;
    offer_group(measure_group<kRounded>(packed, open, query_row, first_row),
                goal.first_row + first_row, found);
  }
  return found;
}

// Warps mostly wait for memory, so as many as the registers allow should be resident.
template <bool kRounded, class Goal>
__global__ void __launch_bounds__(kThreads, kRounded ? 8 : 14)
    settle(const __grid_constant__ Batch batch, const __grid_constant__ Goal goal) {
  __shared__ Shortlist shortlists[kWarps][kWarpThreads];
  const int warp = threadIdx.x / kWarpThreads;
  const int settler = blockIdx.x * kWarps + warp;
  if (settler >= batch.settlers) return;
  const OpenSearch open(batch, &Search::first_settler, settler);
  // Few queries are spread over all of the search's warps.
  const int warps = divide_up(open.search.queries, batch.settler_queries);
  const int warp_queries = divide_up(open.queries, warps);
  const int first_query = (settler - open.search.first_settler) * warp_queries;
  const int query = first_query + lane_index();
  const bool has_query = lane_index() < warp_queries && query < open.queries;

  bool is_open = false;
  if (has_query) {
    Shortlist& list = shortlists[warp][lane_index()];
    list.fill(batch, open, query);
    const Bounds bounds(batch.packed, batch.packed.terms_of(open.query, open.query_row(query)));
    is_open = !goal.dismisses(open, query, list, bounds);
  }
  __syncwarp();
  TwoMeasured own;  // stays empty if the query is dismissed
  for (unsigned left = __ballot_sync(kAllLanes, is_open); left != 0; left &= left - 1) {
    const int lane = __ffs(left) - 1;
    const TwoMeasured found = search_groups<kRounded>(batch.packed, open, goal, first_query + lane,
                                                      shortlists[warp][lane]);
    if (lane == lane_index()) own = found;
  }
  if (has_query) goal.finish(open, query, own);
}

template <class Goal>
void launch(const Batch& batch, const Goal& goal, const Stream& stream) {
  const auto kernel = batch.packed.code == Code::halves ? settle<true, Goal> : settle<false, Goal>;
  kernel<<<divide_up(batch.settlers, kWarps), kThreads, 0, stream.get()>>>(batch, goal);
  check_launch();
}

}  // namespace

void settle_neighbours(const Batch& batch, Index first_row, TwoMeasured* nearest,
                       const Stream& stream) {
  launch(batch, NeighbourGoal{first_row, nearest}, stream);
}

void settle_matches(const Batch& batch, const MatchSlots& slots, const Stream& stream) {
  launch(batch, MatchGoal{slots}, stream);
}

}  // namespace gpudist::cuda::descriptors
