// Squared differences and products on the float64 tensor cores, for results in float32.
//
// The square is expanded, as |x|^2 + |y|^2 - 2 x.y. Over n columns that errs by less than
// (n + 4) 2^-52 (|x|^2 + |y|^2). A pair for which this is more than 2^-20 of the result is summed
// from its differences instead, which also puts equal rows at exactly 0.

#include "kernels/device/mma.cuh"
#include "kernels/neighbours/distances/matrices.hpp"
#include "kernels/neighbours/distances/tiler.hpp"

namespace gpudist::cuda::distances {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpThreads;
constexpr int kWarpOctets = 4;  // of each side
constexpr int kWarpRows = 8 * kWarpOctets;
constexpr int kBlockQueries = 4 * kWarpRows;
constexpr int kBlockRows = 2 * kWarpRows;
/// So many blocks of queries pass the training rows together, and stay in the second-level cache.
constexpr int kBandBlocks = 12;

/// Rows as fragments: for each eight rows and each step of eight columns, two values for each lane.
struct Fragments {
  double2* values;
  double* squares;
  int rows;
};

struct Task {
  Fragments query, train;
  int steps;
  metrics::Plain plain;
  double doubt;  ///< the share of two squared lengths below which a result is in doubt
  float* out;
  Index stride;
};

/// A warp takes eight rows.
template <class T>
__global__ void __launch_bounds__(kThreads)
    arrange(MatrixView<const T> rows, int steps, Fragments fragments) {
  const Index octet = Index{blockIdx.x} * kWarps + threadIdx.x / kWarpThreads;
  const Index row = 8 * octet + quad_index();
  double squares = 0;
#pragma unroll 8
  for (int step = 0; step < steps; ++step) {
    const auto value = [&](int column) -> double {
      return row < rows.rows && column < rows.columns ? rows.row(row)[column] : 0;
    };
    const double2 pair{value(8 * step + 2 * lane_in_quad()),
                       value(8 * step + 2 * lane_in_quad() + 1)};
    fragments.values[(octet * steps + step) * kWarpThreads + lane_index()] = pair;
    squares += pair.x * pair.x + pair.y * pair.y;
  }
  for (int lanes = 1; lanes < kQuadThreads; lanes *= 2)
    squares += __shfl_xor_sync(kAllLanes, squares, lanes);
  if (lane_in_quad() == 0) fragments.squares[row] = squares;
}

/// One warp's square of pairs. A lane's sum i is that of query(i) and row(i).
class Square {
 public:
  static constexpr int kSums = 2 * kWarpOctets * kWarpOctets;

  __device__ Square(const Task& task, int first_query, int first_row)
      : task_(task), first_query_(first_query), first_row_(first_row) {}

  __device__ __forceinline__ void run() {
    multiply();
    unsigned doubtful = 0;
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      if (query(i) >= task_.query.rows || row(i) >= task_.train.rows) continue;
      double sum = sums_[i];
      if (task_.plain.form == metrics::Form::squared_difference) {
        const double both = task_.query.squares[query(i)] + task_.train.squares[row(i)];
        sum = both - 2 * sum;
        if (sum < task_.doubt * both) doubtful |= 1U << i;
      }
      store(i, sum);
    }
    if (doubtful == 0) return;
    subtract();
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      if ((doubtful >> i & 1) != 0) store(i, sums_[i]);
    }
  }

 private:
  __device__ static constexpr int query_octet(int i) {
    return i / (4 * kWarpOctets) * 2 + i / 2 % 2;
  }
  __device__ static constexpr int row_octet(int i) { return i / 4 % kWarpOctets; }
  __device__ int query(int i) const { return first_query_ + 8 * query_octet(i) + quad_index(); }
  __device__ int row(int i) const {
    return first_row_ + 8 * row_octet(i) + 2 * lane_in_quad() + i % 2;
  }

  __device__ const double2* start_of(const Fragments& side, int first) const {
    return side.values + Index{first / 8} * task_.steps * kWarpThreads;
  }

  /// The whole block calls it. Its steps stream through shared memory.
  __device__ __forceinline__ void multiply() {
    constexpr int kStages = 4;
    constexpr int kQueryOctets = kBlockQueries / 8;
    __shared__ double2 stages[kStages][kQueryOctets + kBlockRows / 8][kWarpThreads];
    const int warp = threadIdx.x / kWarpThreads;
    const int lane = lane_index();
    const int own_query = first_query_ % kBlockQueries, own_row = first_row_ % kBlockRows;
    const double2* queries = start_of(task_.query, first_query_ - own_query + 8 * warp) + lane;
    const double2* rows = start_of(task_.train, first_row_ - own_row + 8 * warp) + lane;
    const auto fetch = [&](int step) {
      const auto copy = [&](int octet, const double2* from) {
        mma::start_copy(reinterpret_cast<uint4*>(&stages[step % kStages][octet + warp][lane]),
                        reinterpret_cast<const uint4*>(from + step * kWarpThreads));
      };
      if (step < task_.steps) {
        copy(0, queries);
        copy(kWarps, queries + kWarps * task_.steps * kWarpThreads);
        copy(kQueryOctets, rows);
      }
      mma::end_copies();
    };
    for (int step = 0; step < kStages - 1; ++step) fetch(step);
#pragma unroll
    for (double& sum : sums_) sum = 0;
    for (int step = 0; step < task_.steps; ++step) {
      mma::wait_for_copies<kStages - 2>();
      __syncthreads();
      double2 x[kWarpOctets], y[kWarpOctets];
#pragma unroll
      for (int i = 0; i < kWarpOctets; ++i) {
        x[i] = stages[step % kStages][own_query / 8 + i][lane];
        y[i] = stages[step % kStages][kQueryOctets + own_row / 8 + i][lane];
      }
      fetch(step + kStages - 1);
#pragma unroll
      for (int i = 0; i < kSums; i += 4)
        mma::multiply_doubles(sums_ + i, x[query_octet(i)], x[query_octet(i) + 1], y[row_octet(i)]);
    }
  }

  __device__ __forceinline__ void subtract() {
    const int stride = task_.steps * kWarpThreads;
    const double2* queries = start_of(task_.query, first_query_) + kQuadThreads * quad_index();
    const double2* rows = start_of(task_.train, first_row_) + 2 * kQuadThreads * lane_in_quad();
#pragma unroll
    for (double& sum : sums_) sum = 0;
#pragma unroll 1
    for (int pair = 0; pair < kQuadThreads * task_.steps; ++pair) {
      const int at = pair / kQuadThreads * kWarpThreads + pair % kQuadThreads;
#pragma unroll
      for (int i = 0; i < kSums; ++i) {
        const double2 x = __ldg(queries + query_octet(i) * stride + at);
        const double2 y = __ldg(rows + row_octet(i) * stride + i % 2 * kQuadThreads + at);
        sums_[i] = fma(x.y - y.y, x.y - y.y, fma(x.x - y.x, x.x - y.x, sums_[i]));
      }
    }
  }

  /// Never -0.
  __device__ void store(int i, double sum) const {
    const double value = task_.plain.root ? sqrt(fabs(sum)) : sum;
    task_.out[query(i) * task_.stride + row(i)] =
        static_cast<float>(fma(task_.plain.scale, value, 0.0));
  }

  const Task& task_;
  int first_query_, first_row_;
  double sums_[kSums];
};

__global__ void __launch_bounds__(kThreads, 2) multiply(const __grid_constant__ Task task) {
  const int warp = threadIdx.x / kWarpThreads;
  const int first_query =
      (blockIdx.y * kBandBlocks + blockIdx.x % kBandBlocks) * kBlockQueries + warp / 2 * kWarpRows;
  const int first_row = blockIdx.x / kBandBlocks * kBlockRows + warp % 2 * kWarpRows;
  if (first_query / kBlockQueries * kBlockQueries < task.query.rows)
    Square(task, first_query, first_row).run();
}

struct Kept {
  Buffer query, train;
};

Index steps_of(const PairwiseBlock& problem) { return divide_up(problem.plan.columns, 8); }

Index chunk_rows(const PairwiseBlock& problem, Index scratch_bytes) {
  return std::clamp<Index>(scratch_bytes / 2 / (64 * steps_of(problem) + 8), kBlockRows, kMiB);
}

Fragments reserve(Buffer& buffer, Index rows, Index steps) {
  const Index padded = round_up(rows, kBlockQueries);
  double* memory = buffer.reserve<double>(padded * (8 * steps + 1));
  return {reinterpret_cast<double2*>(memory + padded), memory, static_cast<int>(rows)};
}

Fragments arranged(const PairwiseBlock& problem, PreparedRows rows, Buffer& buffer,
                   const Stream& stream) {
  const Fragments fragments = reserve(buffer, rows.rows, steps_of(problem));
  const auto launch = [&]<class T>(T /*type*/) {
    const MatrixView<const T> values{reinterpret_cast<const T*>(rows.data), rows.rows,
                                     problem.plan.columns};
    arrange<<<round_up(rows.rows, kBlockQueries) / (8 * kWarps), kThreads, 0, stream.get()>>>(
        values, steps_of(problem), fragments);
  };
  problem.plan.type == ScalarType::float32 ? launch(float{}) : launch(double{});
  check_launch();
  return fragments;
}

}  // namespace

bool suits_products(const Device& device, const PairwiseBlock& problem) {
  // Only cards whose float64 is fast anyway have such tensor cores at full size.
  constexpr double kLeastFloat64Rate = 2e12;
  const std::optional<metrics::Plain>& plain = problem.plan.plain;
  return plain && plain->form != metrics::Form::absolute_difference && !plain->weighted &&
         problem.out.type == ScalarType::float32 && problem.plan.columns >= 32 &&
         problem.plan.columns <= kMiB && device.capability >= 80 &&
         device.float64_rate > kLeastFloat64Rate;
}

void reserve_products(Context::State& context, const PairwiseBlock& problem, Index scratch_bytes) {
  const Index most = chunk_rows(problem, scratch_bytes);
  reserve(context.keep<Kept>().query, std::min(most, problem.query.rows), steps_of(problem));
  reserve(context.keep<Kept>().train, std::min(most, problem.train.rows), steps_of(problem));
}

void store_products(Context::State& context, const PairwiseBlock& problem, Index scratch_bytes) {
  auto& kept = context.keep<Kept>();
  const Stream& stream = context.stream;
  Task task{.steps = static_cast<int>(steps_of(problem)),
            .plain = *problem.plan.plain,
            .doubt = static_cast<double>(problem.plan.columns + 4) * 0x1p-32,
            .stride = problem.out.stride};
  const Index most = chunk_rows(problem, scratch_bytes);
  for_each_chunk(problem.query, most, [&](PreparedRows queries, Index first_query) {
    task.query = arranged(problem, queries, kept.query, stream);
    for_each_chunk(problem.train, most, [&](PreparedRows rows, Index first_row) {
      task.train = arranged(problem, rows, kept.train, stream);
      task.out = static_cast<float*>(problem.out.data) + first_query * task.stride + first_row;
      const dim3 grid(divide_up(rows.rows, kBlockRows) * kBandBlocks,
                      divide_up(queries.rows, kBlockQueries * kBandBlocks));
      multiply<<<grid, kThreads, 0, stream.get()>>>(task);
      check_launch();
    });
  });
}

}  // namespace gpudist::cuda::distances
