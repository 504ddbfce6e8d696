// The steps around a scan: padding rows before it, and settling its leaders after it.

#include <cub/warp/warp_reduce.cuh>

#include "kernels/neighbours/hamming/leaders.cuh"

namespace gpudist::cuda::hamming {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpThreads;
static_assert(kWindowRows == kWarpThreads, "a lane rescans one row");

/// The leaders of all lanes, in lane 0.
__device__ Leaders merge_lanes(Leaders leaders) {
  using Reduce = cub::WarpReduce<Leaders>;
  __shared__ Reduce::TempStorage storage[kWarps];
  return Reduce(storage[threadIdx.x / kWarpThreads]).Reduce(leaders, [](Leaders a, Leaders b) {
    a.offer(b.first);
    a.offer(b.second);
    return a;
  });
}

/// The smallest `value` among the lanes, in every lane.
__device__ unsigned smallest(unsigned value) {
  for (int lanes = 1; lanes < kWarpThreads; lanes *= 2) {
    value = min(value, __shfl_xor_sync(kAllLanes, value, lanes));
  }
  return value;
}

/// A warp settles one query: its lanes merge the splits, then rescan a row of the window each.
__global__ void __launch_bounds__(kThreads)
    settle(ScanJob job, Index first_row, TwoNearest* nearest) {
  const int query = blockIdx.x * kWarps + threadIdx.x / kWarpThreads;
  if (query >= job.query.rows) return;
  const Leaders* reports = job.leaders + Index{query} * job.splits;
  Leaders leaders;
  for (int split = lane_index(); split < job.splits; split += kWarpThreads) {
    const Leaders report = reports[split];
    leaders.offer(report.first);
    leaders.offer(report.second);
  }
  if (job.splits > 1) leaders = merge_lanes(leaders);

  const unsigned best_row = __shfl_sync(kAllLanes, Leaders::row_of(leaders.first), 0);
  const unsigned window = best_row / kWindowRows * kWindowRows;
  const unsigned row = window + lane_index();
  const unsigned bits =
      distance(job.query.row<uint4>(query), job.train.row_or_last<uint4>(row), job.train.steps);
  const unsigned best_bits = __shfl_sync(kAllLanes, bits, best_row - window);
  const bool is_rival = row != best_row && row < static_cast<unsigned>(job.train.rows);
  const unsigned rival = smallest(is_rival ? bits * kWindowRows + lane_index() : ~0U);
  if (lane_index() != 0) return;

  TwoNearest result = nearest[query];
  result.offer(first_row + best_row, best_bits);
  if (rival != ~0U) result.offer(first_row + window + rival % kWindowRows, rival / kWindowRows);
  const unsigned second_row = Leaders::row_of(leaders.second);
  if (second_row < static_cast<unsigned>(job.train.rows) && second_row - window >= kWindowRows) {
    result.offer(first_row + second_row,
                 best_bits + Leaders::rank_of(leaders.second) - Leaders::rank_of(leaders.first));
  }
  nearest[query] = result;
}

/// A thread writes four bytes.
__global__ void __launch_bounds__(kThreads)
    copy_padded(BitRows rows, int row_words, unsigned* padded) {
  const Index index = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (index >= rows.rows * row_words) return;
  const std::uint8_t* row = rows.row(index / row_words);
  const int offset = static_cast<int>(index % row_words) * 4;
  unsigned word = 0;
  for (int i = 0; i < 4 && offset + i < rows.columns; ++i) word |= row[offset + i] << (8 * i);
  padded[index] = word;
}

}  // namespace

void finish(const ScanJob& job, Index first_row, TwoNearest* nearest, const Stream& stream) {
  settle<<<divide_up(job.query.rows, kWarps), kThreads, 0, stream.get()>>>(job, first_row, nearest);
  check_launch();
}

PaddedRows pad(BitRows rows, Buffer& buffer, const Stream& stream) {
  const int count = static_cast<int>(rows.rows);
  const int steps = static_cast<int>(divide_up(rows.columns, kStepBytes));
  if (rows.columns % kStepBytes == 0 && reinterpret_cast<std::uintptr_t>(rows.data) % 16 == 0) {
    return {rows.data, count, steps};
  }
  const int row_words = steps * kStepBytes / 4;
  unsigned* padded = buffer.reserve<unsigned>(rows.rows * row_words);
  copy_padded<<<divide_up(rows.rows * row_words, kThreads), kThreads, 0, stream.get()>>>(
      rows, row_words, padded);
  check_launch();
  return {reinterpret_cast<const std::uint8_t*>(padded), count, steps};
}

}  // namespace gpudist::cuda::hamming
