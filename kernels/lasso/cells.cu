// One stage of the norms of blocks. Every kernel reads each element once, and neighbouring threads
// read neighbouring addresses. CUB's segmented reduction gives a whole thread block to a segment
// and takes no strided ones, so it suits neither short rows nor columns.

#include <bit>

#include "kernels/device/warp.cuh"
#include "kernels/lasso/launch.cuh"

namespace gpudist::cuda {
namespace {

using lasso::CellJob;
using lasso::Range;

/// A thread's loads in flight; four of 16 bytes cover the latency of an H100's memory.
constexpr int kLoads = 4;
/// A thread takes at least this many packs, where a cell has them, to repay finding its place.
constexpr Index kLeastPacks = 8;

/// Hands `add` the packs at `first`, `first + step`, ... , of which there are `count`.
template <int kWidth, class T, class Add>
__device__ void for_each_pack(const T* first, Index step, int count, Add add) {
  constexpr int kBatch = kWidth == 1 ? 2 * kLoads : kLoads;
#pragma unroll 1
  for (; count >= kBatch; count -= kBatch, first += kBatch * step) {
    Pack<T, kWidth> packs[kBatch];
#pragma unroll
    for (int load = 0; load < kBatch; ++load) packs[load] = load_pack<kWidth>(first + load * step);
#pragma unroll
    for (int load = 0; load < kBatch; ++load) add(packs[load]);
  }
#pragma unroll 1
  for (; count > 0; --count, first += step) add(load_pack<kWidth>(first));
}

/// Of `count` items dealt in turn to 2^`shift` takers, how many one gets.
__device__ int share_of(int count, int taker, int shift) {
  return (count - taker + (1 << shift) - 1) >> shift;
}

template <class T>
__device__ const T* row_of(const CellJob& job, Index row) {
  const Index first_row = job.stage.down[job.bands.first].first;
  return static_cast<const T*>(job.values) + (row - first_row) * job.stage.across.length;
}

/// A cell goes to a team of 2^`shift` lanes, which walk along its rows.
template <class T, int kWidth>
__global__ void __launch_bounds__(kLassoThreads) sum_along(CellJob job, int shift) {
  const auto& [down, across] = job.stage;
  const Index cell = thread_index() >> shift;
  const int member = threadIdx.x & ((1 << shift) - 1);
  const bool is_real = cell < job.bands.count * across.cells;
  const Index band = lasso::quotient(cell, across.cells);
  const Range rows = is_real ? down[job.bands.first + band] : Range{};
  const Range columns = across[cell - band * across.cells];
  const T* corner = row_of<T>(job, rows.first) + columns.first;
  const int runs = job.stage.has_whole_rows() ? is_real : rows.count;
  const int length = job.stage.has_whole_rows() ? rows.count * columns.count : columns.count;
  const int packs = share_of(length / kWidth, member, shift);

  const auto sum_with = [&](double scale) {
    double sum = 0;
    const auto add = [&](const auto& pack) {
      for (const T value : pack.values) sum += lasso::scaled_square(value, job.l1, scale);
    };
    if (packs == 1) {
      for_each_pack<kWidth>(corner + member * kWidth, across.length, runs, add);
    } else {
      for (int run = 0; run < runs; ++run) {
        for_each_pack<kWidth>(corner + run * across.length + member * kWidth, kWidth << shift,
                              packs, add);
      }
    }
    if (kWidth > 1 && member == 0) {
      for (int at = length - length % kWidth; at < length; ++at) {
        for (int run = 0; run < runs; ++run) add(load_pack<1>(corner + run * across.length + at));
      }
    }
    for (int gap = 1; gap < 1 << shift; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
    return sum;
  };
  double sum = sum_with(1);
  double scale = 1;
  if constexpr (lasso::kMayLeaveRange<T>) {
    if (is_real) scale = lasso::scale_for(sum);
    if (__any_sync(kAllLanes, scale != 1)) sum = sum_with(scale);
  }
  if (is_real && member == 0) {
    job.out[job.bands.first * across.cells + cell] = lasso::cell_result(job.stage, sum, scale);
  }
}

/// How a thread block covers cells of one column: `wide` threads side by side, with a pack of
/// columns each, in 2^`shift` layers that share a cell's rows, for `bands` rows of cells.
struct Layout {
  int wide;
  int shift;
  int bands;
  Index strips;  ///< thread blocks across the matrix
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kLassoThreads) sum_down(CellJob job, Layout layout) {
  __shared__ double shared[kWidth][kLassoThreads];
  const Index pitch = job.stage.across.length;
  const int line = threadIdx.x / layout.wide;
  const int layer = line & ((1 << layout.shift) - 1);
  const unsigned strips = layout.strips;
  const Index band = Index{blockIdx.x / strips} * layout.bands + (line >> layout.shift);
  const Index column =
      (Index{blockIdx.x % strips} * layout.wide + threadIdx.x % layout.wide) * kWidth;
  const bool is_real =
      line >> layout.shift < layout.bands && band < job.bands.count && column < pitch;
  const Range rows = is_real ? job.stage.down[job.bands.first + band] : Range{};
  const int top = threadIdx.x - layer * layout.wide;  // the thread of layer 0 above this one

  double sums[kWidth];
  double scales[kWidth];
  const auto sum_rows = [&] {
    for (double& sum : sums) sum = 0;
    for_each_pack<kWidth>(row_of<T>(job, rows.first + layer) + column, pitch << layout.shift,
                          share_of(rows.count, layer, layout.shift), [&](const auto& pack) {
                            for (int i = 0; i < kWidth; ++i) {
                              sums[i] += lasso::scaled_square(pack.values[i], job.l1, scales[i]);
                            }
                          });
    if (layout.shift == 0) return;
    for (int i = 0; i < kWidth; ++i) shared[i][threadIdx.x] = sums[i];
    __syncthreads();
    // Every layer needs the totals if it may have to sum again.
    if (!is_real || (layer != 0 && !lasso::kMayLeaveRange<T>)) return;
    for (double& sum : sums) sum = 0;
    for (int other = 0; other < 1 << layout.shift; ++other) {
      for (int i = 0; i < kWidth; ++i) sums[i] += shared[i][top + other * layout.wide];
    }
  };
  for (double& scale : scales) scale = 1;
  sum_rows();
  if constexpr (lasso::kMayLeaveRange<T>) {
    bool again = false;
    for (int i = 0; i < kWidth; ++i) {
      if (is_real) scales[i] = lasso::scale_for(sums[i]);
      again = again || scales[i] != 1;
    }
    if (__syncthreads_or(again)) sum_rows();
  }
  if (!is_real || layer != 0) return;
  double* out = job.out + (job.bands.first + band) * pitch + column;
  for (int i = 0; i < kWidth; ++i) out[i] = lasso::cell_result(job.stage, sums[i], scales[i]);
}

/// Groups of one element need no sum. A thread takes kLoads of them, a thread block's width apart.
template <class T>
__global__ void __launch_bounds__(kLassoThreads)
    take_magnitudes(const T* __restrict__ values, Index count, double l1,
                    double* __restrict__ out) {
  const Index first = Index{blockIdx.x} * kLassoThreads * kLoads + threadIdx.x;
  T loaded[kLoads];
  for (int load = 0; load < kLoads; ++load) {
    loaded[load] = values[std::min(first + load * kLassoThreads, count - 1)];
  }
  for (int load = 0; load < kLoads; ++load) {
    const Index at = first + load * kLassoThreads;
    if (at < count) out[at] = std::abs(lasso::toward_zero(static_cast<double>(loaded[load]), l1));
  }
}

int floor_log2(Index value) { return std::bit_width(static_cast<std::uint64_t>(value | 1)) - 1; }

template <class T, int kWidth>
void launch_along(const CellJob& job, cudaStream_t stream) {
  const auto& [down, across] = job.stage;
  const Index packs = down.cell * across.cell / kWidth;
  const Index run_packs = job.stage.has_whole_rows() ? packs : across.cell / kWidth;
  // A team reads whole 32-byte sectors, unless its neighbours read the rest of them.
  const Index least = run_packs * kWidth * kBytesOf<T> < 32 ? 1 : 32 / (kWidth * kBytesOf<T>);
  const Index team = std::max(packs / kLeastPacks, least);
  const int shift = floor_log2(std::min<Index>({team, run_packs, kWarpThreads}));
  launch(sum_along<T, kWidth>, (job.bands.count * across.cells) << shift, stream, job, shift);
}

template <class T, int kWidth>
void launch_down(const CellJob& job, cudaStream_t stream) {
  const Index packs = job.stage.across.length / kWidth;
  const int most_layers = kLassoThreads / std::min<Index>(packs, kWarpThreads);
  const int shift = floor_log2(std::min<Index>(job.stage.down.cell / kLeastPacks, most_layers));
  const int wide = std::min<Index>(packs, kLassoThreads >> shift);
  const Layout layout{wide, shift, kLassoThreads / (wide << shift), divide_up(packs, wide)};
  const Index blocks = divide_up(job.bands.count, layout.bands) * layout.strips;
  launch(sum_down<T, kWidth>, blocks * kLassoThreads, stream, job, layout);
}

/// Whether every cell of a kernel that reads `width` elements at once starts at a multiple of that.
bool starts_in_step(const lasso::Stage& stage, Index width) {
  const auto in_step = [&](const lasso::Cuts& cuts, Index unit) {
    return (cuts.block >= cuts.length || cuts.block * unit % width == 0) &&
           (cuts.cells_per_block == 1 || cuts.cell * unit % width == 0);
  };
  const auto& [down, across] = stage;
  if (stage.has_whole_rows()) return in_step(down, across.length);
  return (down.length == 1 || across.length % width == 0) && in_step(across, 1);
}

template <class T>
void launch_stage(const CellJob& job, const T* values, cudaStream_t stream) {
  constexpr int kWidth = 16 / sizeof(T);
  const lasso::Cuts& across = job.stage.across;
  if constexpr (!std::is_same_v<T, lasso::Partial>) {
    if (job.stage.has_single_elements()) {
      const Index count = job.bands.count * across.length;
      return launch(take_magnitudes<T>, round_up(divide_up(count, kLoads), kLassoThreads), stream,
                    values, count, job.l1, job.out + job.bands.first * across.length);
    }
  }
  if (across.cell == 1 && !job.stage.has_whole_rows()) {
    const bool is_packed = is_aligned(values) && across.length % kWidth == 0;
    return is_packed ? launch_down<T, kWidth>(job, stream) : launch_down<T, 1>(job, stream);
  }
  const bool is_packed = is_aligned(values) && starts_in_step(job.stage, kWidth);
  is_packed ? launch_along<T, kWidth>(job, stream) : launch_along<T, 1>(job, stream);
}

}  // namespace

void launch_cells(const CellJob& job, cudaStream_t stream) {
  lasso::visit_values(job, [&](const auto* values) { launch_stage(job, values, stream); });
}

}  // namespace gpudist::cuda
