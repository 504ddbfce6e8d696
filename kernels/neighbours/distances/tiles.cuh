#pragma once

// The tile engine. nvcc compiles it for the common metrics and NVRTC for the rest, so it uses no
// library. A *metric* is a struct with:
//   Real, kQueries, kRows   the arithmetic, and the pairs that one thread keeps in registers
//   kReductions
//   reduce(tile)            calls tile.fold<Term>() for each reduction
//   result(sums, task)      a pair's distance
// A *term* has kIsSum (else it is a maximum), kUnroll, and add(total, x, y, w).

#include "kernels/neighbours/distances/tile_task.hpp"
#include "metrics/norm.hpp"

namespace gpudist::cuda::distances {

/// What one instruction loads or stores.
template <class Real>
struct alignas(16) Vector {
  static constexpr int kLanes = 16 / sizeof(Real);
  Real lanes[kLanes];
};

/// One side of a tile, of which a thread takes `kCount` rows. Its columns pass through shared
/// memory a *stage* at a time. Neighbouring threads take neighbouring vectors, so no banks
/// conflict.
template <class Real, int kCount>
class Side {
 public:
  static constexpr int kLanes = Vector<Real>::kLanes;
  static constexpr int kStageColumns = 4 * kLanes;
  static constexpr int kColumnVectors = kSideThreads * kCount / kLanes;
  using Stage = Vector<Real>[kStageColumns * kColumnVectors];

  __device__ Side(const Panel& panel, int block, int thread)
      : panel_(panel), first_row_(block * kSideThreads * kCount), thread_(thread) {}

  __device__ int row(int i) const {
    return first_row_ + (i / kLanes * kSideThreads + thread_) * kLanes + i % kLanes;
  }

  /// Starts loading the stage at a column.
  __device__ void seek(int column) {
    column += threadIdx.x / kColumnVectors;
    const Real* values = static_cast<const Real*>(panel_.values) + column * panel_.stride;
    next_ =
        reinterpret_cast<const Vector<Real>*>(values + first_row_) + threadIdx.x % kColumnVectors;
    fetch();
  }

  /// Starts loading the next stage.
  __device__ void fetch() {
#pragma unroll
    for (Vector<Real>& vector : fetched_) {
      vector = *next_;
      next_ += kTileThreads / kColumnVectors / kLanes * panel_.stride;
    }
  }

  __device__ void publish(Stage& stage) const {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      stage[turn * kTileThreads + threadIdx.x] = fetched_[turn];
    }
  }

  __device__ void read(const Stage& stage, int column, Real (&values)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; i += kLanes) {
      const Vector<Real> vector =
          stage[column * kColumnVectors + i / kLanes * kSideThreads + thread_];
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) values[i + lane] = vector.lanes[lane];
    }
  }

 private:
  static constexpr int kTurns = kStageColumns * kColumnVectors / kTileThreads;
  static_assert((kCount == 4 || kCount == 8) && kStageColumns <= kSpareColumns);

  const Panel& panel_;
  int first_row_;
  int thread_;
  const Vector<Real>* next_;
  Vector<Real> fetched_[kTurns];
};

/// One pair's metrics::norm_from_sum(). It is too long to repeat for each pair of a thread.
__device__ __noinline__ inline double pair_norm(const TileTask& task, int query, int row, int first,
                                                int count, bool is_weighted, double p, double sum) {
  const auto values = [first](const Panel& panel, int index) {
    return metrics::Strided<double>{
        static_cast<const double*>(panel.values) + first * panel.stride + index, panel.stride};
  };
  const double* w = is_weighted ? static_cast<const double*>(task.weights) + first : nullptr;
  return metrics::norm_from_sum(sum, p, values(task.query, query), values(task.train, row), w,
                                count);
}

/// One thread's share of a block's pairs.
template <class Metric>
struct Tile {
  using Real = typename Metric::Real;
  using Queries = Side<Real, Metric::kQueries>;
  using Rows = Side<Real, Metric::kRows>;
  static constexpr int kPairs = Metric::kQueries * Metric::kRows;
  static constexpr int kStageColumns = Rows::kStageColumns;

  struct Stages {
    typename Queries::Stage queries;
    typename Rows::Stage rows;
  };

  const TileTask& task;
  Stages (&stages)[2];
  Queries queries;
  Rows rows;
  Real sums[Metric::kReductions][kPairs];

  __device__ Tile(const TileTask& given, Stages (&shared)[2])
      : task(given),
        stages(shared),
        queries(given.query, blockIdx.y, threadIdx.x / kSideThreads),
        rows(given.train, blockIdx.x, threadIdx.x % kSideThreads) {}

  /// Sets `totals`, one of `sums`, to a term folded over some columns.
  template <class Term>
  __device__ __forceinline__ void fold(Real (&totals)[kPairs], int first, int count) {
    // Long float32 sums are added up in runs. The total so far alternates between two places,
    // which keeps it in local memory and leaves the registers to the inner loop.
    constexpr bool kHasRuns = Term::kIsSum && sizeof(Real) == sizeof(float);
    Real earlier[2][kPairs];
#pragma unroll
    for (Real& total : totals) total = Term::kIsSum ? 0 : -__int_as_float(0x7F800000);
    queries.seek(first);
    rows.seek(first);
    if (Metric::kReductions > 1) __syncthreads();
#pragma unroll 1
    for (int done = 0; done < count; done += kStageColumns) {
      Stages& stage = stages[done / kStageColumns % 2];
      queries.publish(stage.queries);
      rows.publish(stage.rows);
      __syncthreads();
      if (kHasRuns && done > 0 && done % kRunColumns == 0) {
        const int run = done / kRunColumns;
        if (run > 1) add_to(totals, earlier[(run - 1) % 2]);
#pragma unroll
        for (int i = 0; i < kPairs; ++i) {
          earlier[run % 2][i] = totals[i];
          totals[i] = 0;
        }
      }
      if (done + kStageColumns < count) {
        queries.fetch();
        rows.fetch();
      }
      add_stage<Term>(totals, stage, first + done, min(kStageColumns, count - done));
    }
    if (kHasRuns && count > kRunColumns) add_to(totals, earlier[(count - 1) / kRunColumns % 2]);
  }

  /// Turns what fold() made of w |x - y|^p into Minkowski norms.
  __device__ __forceinline__ void take_roots(Real (&totals)[kPairs], int first, int count,
                                             bool is_weighted, double p) const {
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      totals[i] = pair_norm(task, queries.row(i / Metric::kRows), rows.row(i % Metric::kRows),
                            first, count, is_weighted, p, totals[i]);
    }
  }

  __device__ __forceinline__ static void add_to(Real (&totals)[kPairs],
                                                const Real (&more)[kPairs]) {
#pragma unroll
    for (int i = 0; i < kPairs; ++i) totals[i] += more[i];
  }

  template <class Term>
  __device__ __forceinline__ void add_stage(Real (&totals)[kPairs], const Stages& stage, int first,
                                            int count) const {
#pragma unroll Term::kUnroll
    for (int column = 0; column < count; ++column) {
      Real x[Metric::kQueries];
      Real y[Metric::kRows];
      queries.read(stage.queries, column, x);
      rows.read(stage.rows, column, y);
      const Real w = __ldg(static_cast<const Real*>(task.weights) + first + column);
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        totals[i] = Term::add(totals[i], x[i / Metric::kRows], y[i % Metric::kRows], w);
      }
    }
  }

  /// The distances of this thread's query `i` to its training rows from `j` on.
  __device__ __forceinline__ Vector<Real> distances(int i, int j) const {
    Vector<Real> vector;
#pragma unroll
    for (int lane = 0; lane < Rows::kLanes; ++lane) {
      Real own[Metric::kReductions];
#pragma unroll
      for (int r = 0; r < Metric::kReductions; ++r) own[r] = sums[r][i * Metric::kRows + j + lane];
      vector.lanes[lane] = Metric::result(own, task);
    }
    return vector;
  }
};

/// Each sink takes a query's distances to consecutive rows, of which `rows - row` exist.
template <class Real>
__device__ void give(const StoreSink& sink, int query, int row, int rows,
                     const Vector<Real>& distances) {
  const long long place = query * sink.stride + row;
  const bool is_narrowed = sizeof(Real) > sizeof(float) && sink.is_float32;
  Real* out = static_cast<Real*>(sink.out) + place;
  if (!is_narrowed && row + distances.kLanes <= rows &&
      reinterpret_cast<unsigned long long>(out) % sizeof(distances) == 0) {
    *reinterpret_cast<Vector<Real>*>(out) = distances;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < distances.kLanes; ++lane) {
    if (row + lane >= rows) break;
    if (is_narrowed) {
      static_cast<float*>(sink.out)[place + lane] = static_cast<float>(distances.lanes[lane]);
    } else {
      out[lane] = distances.lanes[lane];
    }
  }
}

__device__ inline void give(const NearestSink& sink, int query, int row, int rows,
                            const Vector<double>& distances) {
  const Candidate* last = sink.nearest + (query + 1) * sink.k - 1;
  const double bar = __ldg(&last->distance);
  const bool has_room = __ldg(&last->index) < 0;
#pragma unroll
  for (int lane = 0; lane < distances.kLanes; ++lane) {
    const double distance = distances.lanes[lane];
    if (row + lane >= rows || (!has_room && (distance >= bar || isnan(distance)))) continue;
    const long long place =
        static_cast<long long>(query) * rows + atomicAdd(sink.counts + query, 1);
    sink.candidates[place] = {distance, sink.first_train + row + lane};
  }
}

/// The grid's x counts tiles of training rows, and its y tiles of queries.
template <class Metric, class Sink>
__device__ __forceinline__ void run_tile(const TileTask& task, const Sink& sink) {
  __shared__ typename Tile<Metric>::Stages stages[2];
  Tile<Metric> tile(task, stages);
  Metric::reduce(tile);
#pragma unroll
  for (int i = 0; i < Metric::kQueries; ++i) {
    const int query = tile.queries.row(i);
    if (query >= task.query.rows) break;
#pragma unroll
    for (int j = 0; j < Metric::kRows; j += Tile<Metric>::Rows::kLanes) {
      give(sink, query, tile.rows.row(j), task.train.rows, tile.distances(i, j));
    }
  }
}

// Operators for generated metrics, as metrics::apply defines them.

template <class Real>
__device__ Real smaller(Real a, Real b) {
  return a < b || isnan(a) ? a : b;
}

template <class Real>
__device__ Real larger(Real a, Real b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Real) == sizeof(float)) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a > b || isnan(a) ? a : b;
}

template <class Real>
__device__ Real whole_power(Real base, int exponent) {
  Real power = 1;
#pragma unroll
  for (int bit = 0; bit < 5; ++bit) {
    if ((exponent >> bit & 1) != 0) power *= base;
    base *= base;
  }
  return power;
}

}  // namespace gpudist::cuda::distances
