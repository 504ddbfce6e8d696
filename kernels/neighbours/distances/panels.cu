// What comes before and after the tile engine: arranging its rows, and merging its candidates.

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/distances/tile_kernel.hpp"
#include "kernels/neighbours/nearest/nearest_list.cuh"

namespace gpudist::cuda::distances {
namespace {

constexpr int kThreads = 256;
constexpr int kSquare = kWarpThreads;

static_assert(sizeof(Candidate) == sizeof(Neighbour) &&
              offsetof(Candidate, index) == offsetof(Neighbour, index));

/// A block turns one square over, in shared memory.
template <class Stored, class Real>
__global__ void __launch_bounds__(kThreads)
    transpose(MatrixView<const Stored> rows, Real* panel, Index stride) {
  __shared__ Real square[kSquare][kSquare + 1];
  const Index first_row = blockIdx.x % (stride / kSquare) * kSquare;
  const Index first_column = blockIdx.x / (stride / kSquare) * kSquare;
  const int lane = lane_index();
  for (int i = threadIdx.x / kSquare; i < kSquare; i += kThreads / kSquare) {
    const bool exists = first_row + i < rows.rows && first_column + lane < rows.columns;
    square[i][lane] = exists ? static_cast<Real>(rows.row(first_row + i)[first_column + lane]) : 0;
  }
  __syncthreads();
  for (int i = threadIdx.x / kSquare; i < kSquare; i += kThreads / kSquare) {
    if (first_column + i < rows.columns)
      panel[(first_column + i) * stride + first_row + lane] = square[lane][i];
  }
}

template <class Stored, class Real>
Panel arrange_as(PreparedRows rows, Buffer& buffer, const Stream& stream) {
  const MatrixView<const Stored> values{reinterpret_cast<const Stored*>(rows.data), rows.rows,
                                        rows.columns / kBytesOf<Stored>};
  const Index stride = round_up(rows.rows, kPanelRows);
  Real* panel = buffer.reserve<Real>(stride * (values.columns + kSpareColumns));
  transpose<<<stride / kSquare * divide_up(values.columns, kSquare), kThreads, 0, stream.get()>>>(
      values, panel, stride);
  check_launch();
  return {panel, stride, static_cast<int>(rows.rows)};
}

/// A block takes one query.
__global__ void __launch_bounds__(kListThreads)
    merge(NearestSink sink, int rows, MatrixView<Neighbour> nearest) {
  __shared__ NearestList::Waiting waiting;
  const int count = sink.counts[blockIdx.x];
  if (count == 0) return;
  NearestList list(nearest.row(blockIdx.x), nearest.columns, waiting);
  const Candidate* candidates = sink.candidates + Index{blockIdx.x} * rows;
  for (int first = 0; first < count; first += kListThreads) {
    const int i = first + threadIdx.x;
    list.offer(i < count ? Neighbour{candidates[i].distance, candidates[i].index} : Neighbour{});
  }
  list.merge();
  if (threadIdx.x == 0) sink.counts[blockIdx.x] = 0;
}

}  // namespace

Panel arrange(const metrics::Plan& plan, PreparedRows rows, bool is_single, Buffer& buffer,
              const Stream& stream) {
  if (plan.type == ScalarType::float32) {
    return (is_single ? arrange_as<float, float> : arrange_as<float, double>)(rows, buffer, stream);
  }
  return (is_single ? arrange_as<double, float> : arrange_as<double, double>)(rows, buffer, stream);
}

void merge_candidates(const NearestSink& sink, int rows, MatrixView<Neighbour> nearest,
                      const Stream& stream) {
  merge<<<nearest.rows, kListThreads, 0, stream.get()>>>(sink, rows, nearest);
  check_launch();
}

}  // namespace gpudist::cuda::distances
