// Sums overlap terms. Warps take units one after another, in any order, and store each unit's sums
// in its own place; a second kernel adds those in a fixed order.
//
// A warp tests 32 of b's boxes at a time. Each tile within reach is moved into shared memory, a
// point a lane. The lanes form a grid over the two tiles: each holds a few points of a in registers
// and meets as large a share of b's.

#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/overlap/kernels.hpp"
#include "kernels/overlap/math.cuh"
#include "overlap/site.hpp"

#define GPUDIST_TERM_FUNCTION __device__ __forceinline__
#define GPUDIST_UNROLL _Pragma("unroll")

namespace gpudist::cuda {
namespace {

using namespace overlap;

#include "overlap/terms_inl.hpp"

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpThreads;

template <class K>
struct Tuning {
  static constexpr bool kFactors = K::kSpread == Spread::full;
  // Four points of a halve the shared-memory loads of two, where the registers allow.
  static constexpr int kHeld =
      kFactors || (!K::kSingle && K::kDimensions == 3 && K::kGradient) ? 2 : 4;
  static constexpr bool kIsLight =
      K::kDimensions == 2 && K::kSpread == Spread::isotropic && !K::kGradient && !K::kWide;
  static constexpr int kUnrolled = kIsLight ? 8 : kFactors ? 1 : 2;
  // Full covariances need the shared memory, and lean less on the table.
  using BlockMath = Math<typename K::Scalar, kFactors ? 8 : 16>;
};

// A float32 tile is summed sooner than the next one is fetched, so more warps must take turns.
template <class K>
constexpr int kResidentBlocks = K::kSingle&& Tuning<K>::kIsLight ? 3 : 2;

template <class K>
struct alignas(16) SharedSite {
  Site<K> site;
};

/// Tile `first + i` is within reach if bit i of `lanes` is set.
struct NearTiles {
  int first;
  unsigned lanes;
};

/// Finds the next tiles within reach, from `tile` on: up to 32 under one box, or none at the end.
/// Where a level has nothing near, the search resumes at the top, past all that it has tested.
template <int kDimensions>
__device__ NearTiles find_near_tiles(const Unit& unit, int tile) {
  const int end = unit.end_b_tile();
  if (unit.is_dense()) return {tile, kAllLanes >> max(tile + kFanOut - end, 0)};
  const int top = unit.top_level();
  for (int level = top; tile < end;) {
    const int shift = kFanOutBits * level;
    const int first = (tile >> shift) / kFanOut * kFanOut;
    const int box = first + lane_index();
    const bool is_left = box >= tile >> shift && box <= (end - 1) >> shift;
    const unsigned near =
        __ballot_sync(kAllLanes, is_left && unit.may_reach<kDimensions>(level, box));
    if (near == 0) {
      tile = (first + kFanOut) << shift;
      level = top;
    } else if (level == 0) {
      return {first, near};
    } else {
      tile = max(tile, (first + __ffs(near) - 1) << shift);
      --level;
    }
  }
  return {end, 0};
}

/// This lane's share of a unit's sums.
template <class K>
__device__ __forceinline__ std::array<double, K::kColumns> sum_unit(
    const Unit& unit, const typename Tuning<K>::BlockMath& math, SharedSite<K>* tile) {
  constexpr int kHeld = Tuning<K>::kHeld;
  using LaneTerms = Terms<K, typename Tuning<K>::BlockMath>;
  const auto fill_tile = [&](const Site<K>& site) {
    __syncwarp();
    tile[lane_index()].site = site;
    __syncwarp();
  };
  fill_tile(unit.load_a<K>(lane_index()));
  Site<K> held[kHeld];
  for (int i = 0; i < kHeld; ++i) held[i] = tile[lane_index() / kHeld * kHeld + i].site;

  std::array<double, K::kColumns> totals{};
  // Only light kernels have the registers to hold this; the others read it again for each tile.
  const auto placed = unit.placement_of_b<K>();
  const int end = unit.end_b_tile();
  NearTiles near{};
  for (int next = unit.first_b_tile(); near.lanes != 0 || next < end;) {
    if (near.lanes == 0) {
      near = find_near_tiles<K::kDimensions>(unit, next);
      next = near.first + kFanOut;
    }
    // Eight tiles' terms are few enough to add in float32.
    typename LaneTerms::Sums sums[2] = {};
#pragma unroll 1
    for (int run = 0; run < 8 && near.lanes != 0; ++run, near.lanes >>= 1, ++near.first) {
      if (near.lanes % 2 == 0) continue;
      fill_tile(unit.load_b<K>(near.first, lane_index(),
                               Tuning<K>::kIsLight ? placed : unit.placement_of_b<K>()));
#pragma unroll Tuning < K> ::kUnrolled
      for (int j = 0; j < kTilePoints; j += kHeld) {
        const SharedSite<K> b = tile[j + lane_index() % kHeld];
#pragma unroll
        for (int i = 0; i < kHeld; i += 2) {
          // A gradient has chains enough to overlap, and too few registers for a second set.
          LaneTerms(math).add_two(sums[0], sums[K::kGradient ? 0 : 1], held[i], held[i + 1],
                                  b.site);
        }
      }
    }
    for (int i = 0; i < K::kColumns; ++i) {
      totals[i] += K::kGradient ? sums[0][i] : sums[0][i] + sums[1][i];
    }
  }
  return totals;
}

template <class K>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<K>)
    sum_units(const __grid_constant__ SumJob job) {
  using Widest = std::conditional_t<K::kSingle, typename K::Wide, K>;
  using Reduce = cub::WarpReduce<double>;
  __shared__ typename Tuning<K>::BlockMath math;
  __shared__ SharedSite<Widest> tiles[kWarps][kTilePoints];
  __shared__ Reduce::TempStorage storage[kWarps];
  math.prepare();

  const int warp = threadIdx.x / kWarpThreads;
  // The first units go round the blocks, so that a small job spreads over the multiprocessors.
  for (unsigned index = warp * gridDim.x + blockIdx.x; index < job.units;) {
    unsigned next = 0;
    if (lane_index() == 0) next = kWarps * gridDim.x + atomicAdd(job.units_taken, 1);
    const auto first_unit_of = [&](int task) { return job.tasks[task].first_unit; };
    const Task& task = job.task(find_last_at_most(job.task_count, first_unit_of, index));
    const Unit unit(job.points, task, static_cast<int>(index - task.first_unit));

    std::array<double, K::kColumns> totals;
    if (K::kSingle && unit.is_wide()) {
      totals = sum_unit<Widest>(unit, math, tiles[warp]);
    } else {
      totals = sum_unit<K>(unit, math, reinterpret_cast<SharedSite<K>*>(tiles[warp]));
    }
    for (double& total : totals) total = Reduce(storage[warp]).Sum(total);
    if (lane_index() == 0) {
      unit.recentre<K>(totals);
      for (int i = 0; i < K::kColumns; ++i)
        job.unit_sums[Index{index} * K::kColumns + i] = totals[i];
    }
    index = __shfl_sync(kAllLanes, next, 0);
  }
}

/// A block adds one column of one task's units.
__global__ void __launch_bounds__(kThreads) add_units(const __grid_constant__ SumJob job) {
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage storage;
  const Task& task = job.task(blockIdx.x);
  const double* column = job.unit_sums + task.first_unit * gridDim.y + blockIdx.y;
  double sum = 0;
#pragma unroll 32
  for (Index unit = threadIdx.x; unit < task.units; unit += kThreads)
    sum += column[unit * gridDim.y];
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x != 0) return;
  job.task_sums[Index{blockIdx.x} * gridDim.y + blockIdx.y] = sum;
  *job.units_taken = 0;
}

template <class K>
void launch(const SumJob& job, int multiprocessors, const Stream& stream) {
  const Index blocks = std::min<Index>(job.units, kResidentBlocks<K> * multiprocessors);
  sum_units<K><<<blocks, kThreads, 0, stream.get()>>>(job);
}

}  // namespace

void sum_tasks(const Variant& variant, const SumJob& job, int multiprocessors,
               const Stream& stream) {
  with_kind(variant, [&]<class K>(K) { launch<K>(job, multiprocessors, stream); });
  add_units<<<dim3(job.task_count, variant.columns()), kThreads, 0, stream.get()>>>(job);
  check_launch();
}

}  // namespace gpudist::cuda
