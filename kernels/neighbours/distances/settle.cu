// Turns a scan's lists into each query's exact k nearest. A block takes one query, and each of its
// warps measures one group of rows at a time:
//   1. the k listed groups with the best keys, after which the k-th distance is nearly final;
//   2. the other listed groups, if their bounds do not rule them out;
//   3. all other groups of any split whose last key does not rule them out.

#include "kernels/neighbours/descriptors/exact.cuh"
#include "kernels/neighbours/distances/nearest_list.cuh"
#include "kernels/neighbours/distances/shortlist.hpp"
#include "metrics/norm.hpp"

namespace gpudist::cuda::distances {
namespace {

using descriptors::kGroupMask;
using descriptors::kGroupRows;
using descriptors::kListedGroups;

constexpr int kWarps = kListThreads / kWarpThreads;

/// Numbers that the threads of a block pick, for all of them to work through.
struct Picks {
  int items[2 * kListThreads];
  int count;
};

struct Shared {
  NearestList::Waiting waiting;
  Picks groups;  ///< their first rows
};

/// Every thread of the block makes every call. Rescaling costs registers, so most jobs go without.
template <bool kRescales>
class Settler {
 public:
  __device__ Settler(const descriptors::Batch& batch, const Settlement& settlement, Shared& shared)
      : packed_(batch.packed),
        settlement_(settlement),
        open_(batch, &descriptors::Search::first_settler, 0),
        lists_(batch.lists + open_.first_list(blockIdx.x)),
        bounds_(packed_, packed_.terms_of(open_.query, blockIdx.x)),
        groups_(shared.groups),
        nearest_(settlement.nearest.row(blockIdx.x), settlement.nearest.columns, shared.waiting) {}

  __device__ void run() {
    const int bar = key_of_rank(settlement_.nearest.columns);
    for (const bool is_best : {true, false}) {
      for (int first = 0; first < key_count(); first += kListThreads) {
        const int i = first + threadIdx.x;
        const bool is_due = i < key_count() && (key(i) >= bar) == is_best;
        pick(is_due && may_enter(key(i), listed_row(i)), is_due ? listed_row(i) : 0);
      }
      measure_picks();
      nearest_.merge();
    }
    for (int first = 0; first < open_.search.splits; first += kListThreads) {
      if (__syncthreads_or(is_open(first + threadIdx.x)) == 0) continue;
      for (int split = first; split < first + kListThreads; ++split) {
        if (is_open(split)) sweep(split);
      }
    }
  }

 private:
  __device__ int key_count() const { return open_.search.splits * kListedGroups; }
  __device__ int key(int i) const { return lists_[i / kListedGroups].keys[i % kListedGroups]; }
  __device__ int listed_row(int i) const {
    return i / kListedGroups * open_.search.split_rows + (~key(i) & kGroupMask) * kGroupRows;
  }

  /// A value that `rank` keys reach, and few more; found by bisection.
  __device__ int key_of_rank(Index rank) const {
    int low = INT_MIN;
    for (unsigned step = 1U << 31; step > kGroupMask; step /= 2) {
      const int middle = low + step;
      int reaching = 0;
      for (int first = 0; first < key_count(); first += kListThreads) {
        const int i = first + threadIdx.x;
        reaching += __syncthreads_count(i < key_count() && key(i) >= middle);
      }
      if (reaching >= rank) low = middle;
      if (reaching == rank) break;
    }
    return low;
  }

  __device__ double distance_of(double measure) const {
    for (int i = 0; i < settlement_.step_count; ++i) {
      const auto [op, operand] = settlement_.steps[i];
      if (op == metrics::Op::negate) measure = unfused_sum(0, -measure);
      if (op == metrics::Op::sqrt) measure = sqrt(measure);
      if (op == metrics::Op::multiply) measure = unfused_product(measure, operand);
      if (op == metrics::Op::divide) measure /= operand;
    }
    return measure;
  }

  /// Whether a row from `first_row` on, in a group of this key or a lower one, may be a neighbour.
  __device__ bool may_enter(int key, int first_row) const {
    double least = bounds_.below(key) - settlement_.underflow;
    if (packed_.format.metric != Metric::dot && least < 0) least = 0;
    if (kRescales && least > metrics::kMostSafeSum) least = metrics::kMostSafeSum;  // overflow
    return first_row < open_.train.count &&
           is_nearer({distance_of(least), settlement_.first_train + first_row}, nearest_.last());
  }

  /// Whether a split may have neighbours in groups that it does not list.
  __device__ bool is_open(int split) const {
    return split < open_.search.splits &&
           may_enter(lists_[split].keys.back(), split * open_.search.split_rows);
  }

  __device__ void sweep(int split) {
    const int start = split * open_.search.split_rows;
    const int end = min(start + open_.search.split_rows, open_.train.count);
    for (int first = start; first < end; first += kListThreads * kGroupRows) {
      const int row = first + threadIdx.x * kGroupRows;
      bool is_new = row < end;
      for (int i = 0; i < kListedGroups; ++i)
        is_new &= row != listed_row(split * kListedGroups + i);
      pick(is_new, row);
    }
    measure_picks();
    nearest_.merge();
  }

  __device__ void pick(bool is_wanted, int first_row) {
    if (is_wanted) groups_.items[atomicAdd(&groups_.count, 1)] = first_row;
    picked_ += __syncthreads_count(is_wanted);
    if (picked_ > kListThreads) measure_picks();
  }

  __device__ __noinline__ void measure_picks() {
    for (int first = 0; first < picked_; first += kWarps) {
      const int i = first + threadIdx.x / kWarpThreads;
      nearest_.offer(i < picked_ ? measure(groups_.items[i]) : Neighbour{});
    }
    if (threadIdx.x == 0) groups_.count = 0;
    picked_ = 0;
    __syncthreads();
  }

  /// This lane's row of a group; empty if there is none.
  __device__ Neighbour measure(int first_row) const {
    const int row = first_row + lane_index();
    const double value = packed_.format.type == ScalarType::float32 ? measure_rows<float>(first_row)
                         : packed_.format.type == ScalarType::float64
                             ? measure_rows<double>(first_row)
                             : descriptors::measure_codes(packed_, open_, blockIdx.x, row);
    if (row >= open_.train.count) return {};
    if (!kRescales || metrics::is_safe_sum(value)) {
      return {distance_of(value), settlement_.first_train + row};
    }
    const double norm =
        packed_.format.type == ScalarType::float32 ? rescaled<float>(row) : rescaled<double>(row);
    return {settlement_.euclidean_scale * norm, settlement_.first_train + row};
  }

  template <class T>
  __device__ __noinline__ double rescaled(int row) const {
    const Index columns = packed_.format.columns;
    return metrics::rescaled_norm<T>(
        2, {reinterpret_cast<const T*>(open_.query.rows) + blockIdx.x * columns},
        {reinterpret_cast<const T*>(open_.train.rows) + row * columns}, settlement_.weights,
        columns);
  }

  template <class T>
  __device__ double measure_rows(int first_row) const {
    return packed_.format.metric == Metric::l2 ? measure_rows<Metric::l2, T>(first_row)
                                               : measure_rows<Metric::dot, T>(first_row);
  }

  template <Metric kMetric, class T>
  __device__ double measure_rows(int first_row) const {
    const int columns = static_cast<int>(packed_.format.columns);
    const T* query = reinterpret_cast<const T*>(open_.query.rows) + Index{blockIdx.x} * columns;
    const T* train = reinterpret_cast<const T*>(open_.train.rows);
    const int last_row = open_.train.count - 1;
    if (settlement_.weights == nullptr)
      return descriptors::measure_stored<kMetric>(query, train, columns, first_row, last_row);
    return descriptors::measure_stored<kMetric, true>(query, train, columns, first_row, last_row,
                                                      settlement_.weights);
  }

  const descriptors::PackedImages& packed_;
  const Settlement& settlement_;
  const descriptors::OpenSearch open_;
  const descriptors::KeyList* lists_;
  const descriptors::Bounds bounds_;
  Picks& groups_;
  int picked_ = 0;
  NearestList nearest_;
};

template <bool kRescales>
__global__ void __launch_bounds__(kListThreads, 6)
    settle_query(const __grid_constant__ descriptors::Batch batch,
                 const __grid_constant__ Settlement settlement) {
  __shared__ Shared shared;
  if (threadIdx.x == 0) shared.groups.count = 0;
  Settler<kRescales>(batch, settlement, shared).run();
}

}  // namespace

void settle(const descriptors::Batch& batch, const Settlement& settlement, const Stream& stream) {
  const auto kernel = settlement.euclidean_scale == 0 ? settle_query<false> : settle_query<true>;
  kernel<<<settlement.nearest.rows, kListThreads, 0, stream.get()>>>(batch, settlement);
  check_launch();
}

}  // namespace gpudist::cuda::distances
