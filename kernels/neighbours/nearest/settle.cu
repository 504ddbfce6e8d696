// A block takes one query. To settle it, its teams measure the k candidates of the highest levels,
// after which the k-th distance is nearly final, and then the others that this does not rule out.

#include "kernels/neighbours/nearest/nearest_list.cuh"
#include "kernels/neighbours/nearest/settle.hpp"
#include "kernels/neighbours/scan/measure.cuh"

namespace gpudist::cuda::nearest {
namespace {

using scan::Candidate;

constexpr int kThreads = kListThreads;
constexpr int kTeams = kThreads / kTeamThreads;
constexpr int kBinBits = 7;
static_assert(kThreads == 1 << kBinBits);

/// So many threads fit on one multiprocessor, at the least.
#if __CUDA_ARCH__ == 750
constexpr int kResidentThreads = 1024;
#else
constexpr int kResidentThreads = 1536;
#endif

__device__ Levels levels_of(const Round& round, int query) {
  return {round.ranking, round.coding, round.scan.query.terms[query]};
}

/// Whether all rows are equally far from the query.
__device__ bool is_blind(const Round& round, int query) {
  return isnan(round.scan.query.terms[query].base);
}

/// The lists of the block's query, as one array. Every thread makes every call.
class Candidates {
 public:
  struct Shared {
    int starts[kMostSplits + 1];
    int bins[kThreads];
    int lowest, highest, bin, above;
  };

  /// Turns their scores into levels.
  __device__ Candidates(const Round& round, const Levels& levels, Shared& shared)
      : scan_(round.scan), lists_(scan_.list(Index{blockIdx.x} * scan_.splits)), shared_(shared) {
    bool overflows = false;
    for (int split = threadIdx.x; split < scan_.splits; split += kThreads) {
      const int count = list(split)->score;
      overflows |= count > scan_.capacity;
      shared.starts[split + 1] = min(count, scan_.capacity);
    }
    if (threadIdx.x == 0) {
      shared.starts[0] = 0;
      shared.lowest = INT_MAX;
      shared.highest = INT_MIN;
    }
    are_all_stored_ = __syncthreads_or(overflows) == 0;
    for (int first = 0, before = 0; first < scan_.splits && threadIdx.x < kWarpThreads;
         first += kWarpThreads) {
      const int split = first + threadIdx.x;
      const int end = before + running_sum(split < scan_.splits ? shared.starts[split + 1] : 0);
      if (split < scan_.splits) shared.starts[split + 1] = end;
      before = __shfl_sync(kAllLanes, end, kWarpThreads - 1);
    }
    __syncthreads();
    count_ = shared.starts[scan_.splits];

    const Sieve sieve = round.sieves[blockIdx.x];
    int lowest = INT_MAX, highest = INT_MIN;
    for (int i = threadIdx.x; i < count_; i += kThreads) {
      const int split = split_of(i);
      Candidate& candidate = list(split)[1 + i - shared.starts[split]];
      const int position = candidate.position + split * scan_.split_tiles * scan::kTileRows;
      const int level = position < round.train.count
                            ? levels.level_of(candidate.score, sieve, scan_.train.bias(position))
                            : INT_MIN;
      candidate = {level, position};
      lowest = min(lowest, level);
      highest = max(highest, level);
    }
    if (threadIdx.x < count_) {
      atomicMin(&shared.lowest, lowest);
      atomicMax(&shared.highest, highest);
    }
    __syncthreads();
  }

  __device__ int count() const { return count_; }
  __device__ bool are_all_stored() const { return are_all_stored_; }

  /// Its score is a level, and its position counts from the first split.
  __device__ Candidate operator[](int i) const {
    const int split = split_of(i);
    return list(split)[1 + i - shared_.starts[split]];
  }

  /// The `rank`th highest, from 1 to count(). Each pass narrows it to one bin of a histogram.
  __device__ int level_of_rank(int rank) {
    unsigned lowest = shared_.lowest;
    unsigned width = shared_.highest - lowest;
    while (width > 0) {
      const int shift = max(0, 32 - kBinBits - __clz(width));
      shared_.bins[threadIdx.x] = 0;
      __syncthreads();
      for (int i = threadIdx.x; i < count_; i += kThreads) {
        const unsigned offset = (*this)[i].score - lowest;
        if (offset <= width) atomicAdd(&shared_.bins[offset >> shift], 1);
      }
      __syncthreads();
      if (threadIdx.x < kWarpThreads) find_bin(rank);
      __syncthreads();
      const unsigned start = static_cast<unsigned>(shared_.bin) << shift;
      lowest += start;
      width = min(width - start, (1U << shift) - 1);
      rank -= shared_.above;
    }
    return static_cast<int>(lowest);
  }

 private:
  __device__ Candidate* list(int split) const {
    return lists_ + Index{split} * (scan_.capacity + scan::kSpareEntries);
  }

  __device__ int split_of(int i) const {
    int low = 0;
    for (int high = scan_.splits; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (shared_.starts[middle] <= i) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }

  __device__ void find_bin(int rank) {
    constexpr int kLaneBins = kThreads / kWarpThreads;
    const int top = kThreads - 1 - kLaneBins * lane_index();
    int own = 0;
    for (int i = 0; i < kLaneBins; ++i) own += shared_.bins[top - i];
    int above = running_sum(own) - own;
    for (int bin = top; bin > top - kLaneBins && above < rank; above += shared_.bins[bin--]) {
      if (above + shared_.bins[bin] < rank) continue;
      shared_.bin = bin;
      shared_.above = above;
    }
  }

  const scan::SieveScan& scan_;
  Candidate* lists_;
  Shared& shared_;
  int count_;
  bool are_all_stored_;
};

/// Measures the rows that the threads pick, and merges them into the query's list. Every thread
/// makes every call.
template <bool kOfBits>
class Measurer {
 public:
  struct Shared {
    NearestList::Waiting waiting;
    int rows[2 * kThreads];
    int count;
  };

  __device__ Measurer(const Round& round, int query_row, Shared& shared)
      : round_(round),
        row_bytes_(round.ranking.format.row_bytes()),
        query_(round.query.rows + query_row * row_bytes_),
        shared_(shared),
        list_(round.nearest.row(query_row), round.nearest.columns, shared.waiting) {}

  __device__ const Neighbour& last() const { return list_.last(); }
  __device__ int measured() const { return measured_; }

  /// After the last call, the list is up to date.
  __device__ __forceinline__ void pick(bool is_wanted, int row, bool is_last) {
    if (is_wanted) shared_.rows[atomicAdd(&shared_.count, 1)] = row;
    picked_ += __syncthreads_count(is_wanted);
    if (picked_ >= (is_last ? 1 : kThreads)) measure_picks();
    if (is_last) list_.merge();
  }

 private:
  __device__ __forceinline__ void measure_picks() {
    for (int first = 0; first < picked_; first += kThreads) {
      Neighbour own;
#pragma unroll 1
      for (int turn = 0; turn < kTeamThreads; ++turn) {
        const int i = first + turn * kTeams + threadIdx.x / kTeamThreads;
        if (i - lane_index() / kTeamThreads >= picked_) break;
        const int row = shared_.rows[min(i, picked_ - 1)];
        const double distance = scan::team_distance<kOfBits>(round_.ranking, query_,
                                                             round_.train.rows + row * row_bytes_);
        if (turn == lane_in_team() && i < picked_) own = {distance, round_.first_train + row};
      }
      if (round_.is_repeated && is_nearer(own, last()) && list_.holds(own)) own = {};
      list_.offer(own);
    }
    if (threadIdx.x == 0) shared_.count = 0;
    measured_ += picked_;
    picked_ = 0;
    __syncthreads();
  }

  const Round& round_;
  Index row_bytes_;
  const std::uint8_t* query_;
  Shared& shared_;
  NearestList list_;
  int picked_ = 0;
  int measured_ = 0;
};

__global__ void __launch_bounds__(kThreads) open_query(const __grid_constant__ Round round) {
  const int query = blockIdx.x * kThreads + threadIdx.x;
  if (query >= round.query.count) return;
  const Levels levels = levels_of(round, query);
  const Neighbour last = round.nearest.row(round.query.row_at(query))[round.nearest.columns - 1];
  const int bar = is_blind(round, query) ? INT_MAX : levels.bar(round.first_train, last);
  round.bars[query] = {bar, bar};
  round.sieves[query] = levels.sieve(bar);
}

__global__ void __launch_bounds__(kThreads)
    raise_guess(const __grid_constant__ Round round, int rank, bool is_last) {
  __shared__ Candidates::Shared shared;
  const Levels levels = levels_of(round, blockIdx.x);
  Bars bars = round.bars[blockIdx.x];
  Candidates candidates(round, levels, shared);
  if (candidates.count() >= rank) bars.guessed = candidates.level_of_rank(rank);
  if (threadIdx.x != 0) return;
  bars.guessed = max(bars.proven, is_last ? levels.typical_floor(bars.guessed) : bars.guessed);
  round.bars[blockIdx.x] = bars;
  round.sieves[blockIdx.x] = levels.sieve(bars.guessed);
}

// Blocks mostly wait for memory, so as many as the registers allow should be resident.
template <bool kOfBits>
__global__ void __launch_bounds__(kThreads, std::min(kOfBits ? 10 : 6, kResidentThreads / kThreads))
    settle_query(const __grid_constant__ Round round) {
  __shared__ Candidates::Shared for_candidates;
  __shared__ typename Measurer<kOfBits>::Shared for_measurer;
  if (threadIdx.x == 0) for_measurer.count = 0;
  const int query_row = round.query.row_at(blockIdx.x);
  const auto k = static_cast<int>(min(round.nearest.columns, Index{round.train.count}));
  Measurer<kOfBits> measurer(round, query_row, for_measurer);
  const Levels levels = levels_of(round, blockIdx.x);
  Candidates candidates(round, levels, for_candidates);
  // A blind query's neighbours are the first rows.
  const bool takes_first = is_blind(round, blockIdx.x);
  const int count = takes_first ? k : candidates.count();
  const int best = count > k ? candidates.level_of_rank(k) : INT_MIN;
  int promising = 0;
#pragma unroll 1
  for (int turn = 0; turn < (best > INT_MIN && candidates.are_all_stored() ? 2 : 1); ++turn) {
    for (int first = 0; first < count; first += kThreads) {
      int row = first + threadIdx.x;
      bool is_wanted = row < count;
      if (is_wanted && !takes_first) {
        const auto [level, position] = candidates[row];
        is_wanted = position < round.train.count && (level >= best) == (turn == 0);
        if (is_wanted) row = round.train.row_at(position);
        is_wanted = is_wanted && levels.may_beat(level, round.first_train + row, measurer.last());
      }
      measurer.pick(is_wanted, row, first + kThreads >= count);
    }
    if (turn == 0) promising = measurer.measured();
  }

  if (threadIdx.x != 0 || takes_first) return;
  const auto [proven, guessed] = round.bars[blockIdx.x];
  if (measurer.measured() > promising)
    atomicAdd(&round.tally->measured,
              static_cast<unsigned long long>(measurer.measured() - promising));
  if (!candidates.are_all_stored() ||
      (guessed > proven && levels.may_beat(guessed - 1, round.first_train, measurer.last()))) {
    round.unfinished[atomicAdd(&round.tally->unfinished, 1)] = query_row;
  }
}

template <class Value>
__global__ void __launch_bounds__(kThreads)
    merge_lists(const Neighbour* lists, Index queries, TwoNearestBy<Value>* nearest) {
  const Index query = Index{blockIdx.x} * kThreads + threadIdx.x;
  for (Index i = 2 * query; i < 2 * query + 2 && query < queries; ++i) {
    if (lists[i].index >= 0)
      nearest[query].offer(lists[i].index, static_cast<Value>(lists[i].distance));
  }
}

}  // namespace

void open_sieves(const Round& round, const Stream& stream) {
  open_query<<<divide_up(round.query.count, kThreads), kThreads, 0, stream.get()>>>(round);
  check_launch();
}

void raise_guesses(const Round& round, int rank, bool is_last, const Stream& stream) {
  raise_guess<<<round.query.count, kThreads, 0, stream.get()>>>(round, rank, is_last);
  check_launch();
}

void settle(const Round& round, const Stream& stream) {
  const auto kernel =
      round.coding.metric == Metric::hamming ? settle_query<true> : settle_query<false>;
  kernel<<<round.query.count, kThreads, 0, stream.get()>>>(round);
  check_launch();
}

template <class Value>
void merge_two(const Neighbour* lists, Index queries, TwoNearestBy<Value>* nearest,
               const Stream& stream) {
  merge_lists<<<divide_up(queries, kThreads), kThreads, 0, stream.get()>>>(lists, queries, nearest);
  check_launch();
}

template void merge_two(const Neighbour*, Index, TwoMeasured*, const Stream&);
template void merge_two(const Neighbour*, Index, TwoNearest*, const Stream&);

}  // namespace gpudist::cuda::nearest
