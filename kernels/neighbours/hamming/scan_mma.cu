// The scan on mma.sync, for sm_80 to sm_90. A warp searches one split for 64 queries. It loads
// training rows straight into fragments, with no packing pass, so it is also the faster scan on
// Hopper when there are few queries and memory sets the pace.
//
// The distance is |q| + |t| - 2 popcount(q AND t). A fifth product, with a tile of ones, gives |t|.
// (The XOR form of the instruction is emulated on Hopper.)

#include <climits>

#include "kernels/device/mma.cuh"
#include "kernels/neighbours/hamming/leaders.cuh"

namespace gpudist::cuda::hamming {
namespace {

constexpr int kThreads = 128;
constexpr int kQueryTiles = 4;
constexpr int kTileQueries = 16;
constexpr int kWarpQueries = kQueryTiles * kTileQueries;
// A product covers 8 rows and leaves each lane of a quad 2 of them; 16 products make a round.
constexpr int kRoundRows = kQuadThreads * kWindowRows;
constexpr int kRoundProducts = kWindowRows / 2;

/// One step of two queries, 8 rows apart. Any order of bits will do if both operands share it, so a
/// lane takes 8 consecutive bytes.
struct QueryFragment {
  uint2 upper;
  uint2 lower;
};

__device__ void multiply(int (&sums)[4], QueryFragment query, uint2 train) {
  mma::count_shared_bits(sums, query.upper, query.lower, train);
}

__device__ uint2 load_step(const PaddedRows& rows, int row, int step) {
  return __ldg(rows.row_or_last<uint2>(row) + step * kQuadThreads + lane_in_quad());
}

/// A warp's queries: in registers, or fetched at each use if kSteps is 0, which serves any width.
template <int kSteps>
class Queries {
 public:
  __device__ Queries(const PaddedRows& rows, int first) : rows_(rows), first_(first) {
    for (int tile = 0; tile < kQueryTiles; ++tile) {
      for (int step = 0; step < kSteps; ++step) held_[tile][step] = load(tile, step);
    }
  }

  /// The query of this lane's upper (0) or lower (1) half of a tile.
  __device__ int index(int tile, int half) const {
    return first_ + tile * kTileQueries + 8 * half + quad_index();
  }

  __device__ QueryFragment fragment(int tile, int step) const {
    return kSteps > 0 ? held_[tile][step] : load(tile, step);
  }

 private:
  __device__ QueryFragment load(int tile, int step) const {
    return {load_step(rows_, index(tile, 0), step), load_step(rows_, index(tile, 1), step)};
  }

  PaddedRows rows_;
  int first_;
  QueryFragment held_[kQueryTiles][kSteps > 0 ? kSteps : 1];
};

/// Lowers `best` to (|t| - 2 popcount) * kWindowRows + position over this lane's window of a round.
/// Rows past the end repeat the last one, which wins that tie.
template <int kSteps>
__device__ void search_round(const Queries<kSteps>& queries, const PaddedRows& train, int first_row,
                             int (&best)[kQueryTiles][2]) {
  // Fetched queries are reused over several products; held ones leave the registers to loads.
  constexpr int kAtOnce = kSteps > 0 ? 1 : 4;
  constexpr QueryFragment kOnes{{~0U, ~0U}, {~0U, ~0U}};
  const int supplied_row = first_row + quad_index() / 2 * kWindowRows + quad_index() % 2;
#pragma unroll(kSteps > 0 ? kRoundProducts : 1)
  for (int product = 0; product < kRoundProducts; product += kAtOnce) {
    int shared_bits[kAtOnce][kQueryTiles][4] = {};
    int set_bits[kAtOnce][4] = {};
    for (int step = 0; step < train.steps; ++step) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const uint2 rows = load_step(train, supplied_row + 2 * (product + i), step);
        multiply(set_bits[i], kOnes, rows);
#pragma unroll
        for (int tile = 0; tile < kQueryTiles; ++tile) {
          multiply(shared_bits[i][tile], queries.fragment(tile, step), rows);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int even = set_bits[i][0] * kWindowRows + 2 * (product + i);
      const int odd = set_bits[i][1] * kWindowRows + 2 * (product + i) + 1;
#pragma unroll
      for (int tile = 0; tile < kQueryTiles; ++tile) {
        for (int half = 0; half < 2; ++half) {
          const int* sums = shared_bits[i][tile] + 2 * half;
          best[tile][half] = __vimin3_s32(best[tile][half], even - 2 * kWindowRows * sums[0],
                                          odd - 2 * kWindowRows * sums[1]);
        }
      }
    }
  }
}

template <int kSteps>
__global__ void __launch_bounds__(kThreads) scan(ScanJob job) {
  const Index worker = (Index{blockIdx.x} * kThreads + threadIdx.x) / kWarpThreads;
  const Index workers_per_split = divide_up(job.query.rows, kWarpQueries);
  const int split = static_cast<int>(worker / workers_per_split);
  if (split >= job.splits) return;
  if constexpr (kSteps > 0) job.query.steps = job.train.steps = kSteps;

  const Queries<kSteps> queries(job.query, worker % workers_per_split * kWarpQueries);
  const int row_bits = 8 * kStepBytes * job.train.steps;
  PerHalf<Leaders> leaders[kQueryTiles];
  const int end = min((split + 1) * job.split_rows, job.train.rows);
  for (int first_row = split * job.split_rows; first_row < end; first_row += kRoundRows) {
    int best[kQueryTiles][2];
    for (auto& tile : best) tile[0] = tile[1] = INT_MAX;
    search_round(queries, job.train, first_row, best);

    const int window = first_row + lane_in_quad() * kWindowRows;
#pragma unroll
    for (int tile = 0; tile < kQueryTiles; ++tile) {
      for (int half = 0; half < 2; ++half) {
        const unsigned score = best[tile][half] + row_bits * kWindowRows;
        const auto key = Leaders::key(score / kWindowRows, window + score % kWindowRows);
        leaders[tile][half].offer(window < end ? key : Leaders::kNone);
      }
    }
  }
#pragma unroll
  for (int tile = 0; tile < kQueryTiles; ++tile) {
    for (int half = 0; half < 2; ++half) {
      store_from_quad(leaders[tile][half], job, queries.index(tile, half), split);
    }
  }
}

template <int kSteps>
ScanKernel describe() {
  constexpr int kWarps = kThreads / kWarpThreads;
  const auto launch = [](const ScanJob& job, Buffer&, const Stream& stream) {
    const Index workers = divide_up(job.query.rows, kWarpQueries) * job.splits;
    scan<kSteps><<<divide_up(workers, kWarps), kThreads, 0, stream.get()>>>(job);
    check_launch();
  };
  const int blocks = resident_blocks(reinterpret_cast<const void*>(scan<kSteps>), kThreads);
  return {.worker_queries = kWarpQueries,
          .workers_per_multiprocessor = blocks * kWarps,
          .row_multiple = kRoundRows,
          .overhead_rows = 128,
          .launch = launch};
}

}  // namespace

ScanKernel mma_scan(int steps) {
  return steps == 1 ? describe<1>() : steps == 2 ? describe<2>() : describe<0>();
}

}  // namespace gpudist::cuda::hamming
