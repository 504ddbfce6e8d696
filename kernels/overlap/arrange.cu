// Summarises, sorts and boxes point sets. After the summary, a warp handles one tile or one box.

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/device/warp.cuh"
#include "kernels/overlap/kernels.hpp"

namespace gpudist::cuda {
namespace {

using namespace overlap;

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarpThreads;
static_assert(kTilePoints == kWarpThreads && kFanOut == kWarpThreads);

struct Merge {
  template <class T>
  __device__ T operator()(T a, const T& b) const {
    a.merge(b);
    return a;
  }
};

__global__ void __launch_bounds__(kThreads)
    summarise_blocks(const __grid_constant__ Inputs inputs, const RowRange* ranges,
                     Summary* summaries) {
  using Reduce = cub::BlockReduce<Summary, kThreads>;
  __shared__ Reduce::TempStorage storage;
  const RowRange range = ranges[blockIdx.x];
  const Summary own =
      summarise(inputs[range.input], range.first + threadIdx.x, range.end, kThreads);
  const Summary all = Reduce(storage).Reduce(own, Merge{});
  if (threadIdx.x == 0) summaries[blockIdx.x] = all;
}

/// The boxes of one level, over all sets.
struct Level {
  Arrangement points;
  int sets;
  int level;
  int boxes;

  unsigned blocks() const { return divide_up(boxes, kWarps); }

  __device__ int box() const { return blockIdx.x * kWarps + threadIdx.x / kWarpThreads; }
  __device__ int set() const {
    return find_last_at_most(
        sets, [&](int set) { return points.sets[set].first_box[level]; }, box());
  }
  /// This lane's point, or its box of the level below, within the set.
  __device__ int child(const SetLayout& set) const {
    return (box() - set.first_box[level]) * kWarpThreads + lane_index();
  }
  __device__ void store_merged(const Box& own) const {
    using Reduce = cub::WarpReduce<Box>;
    __shared__ Reduce::TempStorage storage[kWarps];
    const Box all = Reduce(storage[threadIdx.x / kWarpThreads]).Reduce(own, Merge{});
    if (lane_index() == 0) points.boxes[level][box()] = all;
  }
};

/// The set's number leads the key, so one sort orders all sets.
__global__ void __launch_bounds__(kThreads)
    make_keys(const __grid_constant__ Inputs inputs, const __grid_constant__ Level tiles,
              int key_bits, std::uint64_t* keys, int* rows) {
  if (tiles.box() >= tiles.boxes) return;
  const std::uint64_t number = tiles.set();
  const SetLayout& set = tiles.points.sets[number];
  const int row = tiles.child(set);
  if (row >= set.count) return;
  const Point point = inputs[set.input].at(set.first_row + row);
  keys[set.first_point + row] = number << key_bits | set.curve.key(point, tiles.points.dimensions);
  rows[set.first_point + row] = row;
}

__global__ void __launch_bounds__(kThreads)
    gather_tiles(const __grid_constant__ Inputs inputs, const __grid_constant__ Level tiles,
                 const int* sorted_rows) {
  if (tiles.box() >= tiles.boxes) return;
  const SetLayout& set = tiles.points.sets[tiles.set()];
  Box box;
  if (const int index = tiles.child(set); index < set.count) {
    const Point point = inputs[set.input].at(set.first_row + sorted_rows[set.first_point + index]);
    tiles.points.store(set.first_point + index, point);
    box = Box::of(point);
  }
  tiles.store_merged(box);
}

__global__ void __launch_bounds__(kThreads) merge_boxes(const __grid_constant__ Level above) {
  if (above.box() >= above.boxes) return;
  const SetLayout& set = above.points.sets[above.set()];
  const int below = above.level - 1;
  const int index = above.child(set);
  above.store_merged(
      index < set.boxes(below) ? above.points.boxes[below][set.first_box[below] + index] : Box{});
}

/// The block copies a set's rows of one array.
__device__ void fetch(const double* to, const double* from, const SetLayout& set, int columns) {
  if (from == nullptr) return;
  const Index first = set.first_row * columns;
  for (int i = threadIdx.x; i < set.count * columns; i += blockDim.x) {
    const_cast<double*>(to)[first + i] = __ldg(from + first + i);
  }
}

/// The curve of a set whose points the block's threads hold. Two rounds of warp reductions are
/// several times quicker than BlockReduce, which merges the warps one by one.
__device__ const Curve& fit_curve(const Summary& own, int count, int dimensions) {
  static_assert(kMostSmallSetPoints == kWarpThreads * kWarpThreads);
  // Only these decide the curve.
  struct Extent {
    Box box;
    int exponent_sum;

    __device__ void merge(const Extent& other) {
      box.merge(other.box);
      exponent_sum += other.exponent_sum;
    }
  };
  using Reduce = cub::WarpReduce<Extent>;
  __shared__ Reduce::TempStorage storage[kWarpThreads];
  __shared__ cub::Uninitialized<Extent[kWarpThreads]> of_warps;
  __shared__ cub::Uninitialized<Curve> curve;
  const int warp = threadIdx.x / kWarpThreads;
  const Extent of_warp =
      Reduce(storage[warp]).Reduce(Extent{own.box, static_cast<int>(own.exponent_sum)}, Merge{});
  if (lane_index() == 0) of_warps.Alias()[warp] = of_warp;
  __syncthreads();
  if (warp == 0) {
    const Extent all = Reduce(storage[0]).Reduce(of_warps.Alias()[lane_index()], Merge{});
    if (threadIdx.x == 0)
      curve.Alias() =
          Curve::fit({.box = all.box, .exponent_sum = all.exponent_sum}, count, dimensions);
  }
  __syncthreads();
  return curve.Alias();
}

/// A block takes a set, and a thread a point.
__global__ void __launch_bounds__(kMostSmallSetPoints)
    arrange_set(const __grid_constant__ Inputs staged, const __grid_constant__ Inputs inputs,
                const SetLayout* layouts, const __grid_constant__ Arrangement points) {
  constexpr int kRowBits = 10;
  static_assert(kMostSmallSetPoints == 1 << kRowBits &&
                kMostSmallSetPoints <= kTilePoints * kFanOut);
  using Sort = cub::BlockRadixSort<unsigned, kMostSmallSetPoints, 1>;
  using Reduce = cub::WarpReduce<Box>;
  __shared__ union {
    Sort::TempStorage sorting;
    double extents[4][kMostSmallSetPoints];
  } shared;
  __shared__ Reduce::TempStorage reducing[kMostSmallSetPoints / kWarpThreads];
  __shared__ short rank_of[kMostSmallSetPoints];

  const SetLayout set = layouts[blockIdx.x];
  const int own = threadIdx.x;
  if (own == 0) points.sets[blockIdx.x] = set;
  if (set.count == 0) return;
  const PointSets& input = inputs[set.input].sets;
  fetch(input.points, staged[set.input].sets.points, set, input.dimensions);
  fetch(input.variances, staged[set.input].sets.variances, set,
        variance_columns(input.spread, input.dimensions));
  __syncthreads();

  const bool exists = own < set.count;
  const Point point = exists ? inputs[set.input].at(set.first_row + own) : Point{};
  const Curve& curve =
      fit_curve(exists ? Summary::of(point, own) : Summary{}, set.count, points.dimensions);
  const unsigned key = exists ? curve.key(point, points.dimensions) : ~0U;
  unsigned sorted[1] = {key << kRowBits | own};
  Sort(shared.sorting).Sort(sorted, kRowBits, kRowBits + curve.key_bits(points.dimensions));
  rank_of[sorted[0] % kMostSmallSetPoints] = own;
  __syncthreads();

  const int rank = rank_of[own];
  if (exists) points.store(set.first_point + rank, point);
  for (int i = 0; i < 3; ++i) shared.extents[i][rank] = point.at[i];
  shared.extents[3][rank] = point.most_variance;
  __syncthreads();

  const std::array<double, 3> at{shared.extents[0][own], shared.extents[1][own],
                                 shared.extents[2][own]};
  const int tile = own / kTilePoints;
  const Box box =
      Reduce(reducing[tile]).Reduce(exists ? Box{at, at, shared.extents[3][own]} : Box{}, Merge{});
  if (exists && lane_index() == 0) points.boxes[0][set.first_box[0] + tile] = box;
}

}  // namespace

void arrange_small(const Inputs& staged, const Inputs& inputs, const SetLayout* layouts, int sets,
                   const Arrangement& points, const Stream& stream) {
  arrange_set<<<sets, kMostSmallSetPoints, 0, stream.get()>>>(staged, inputs, layouts, points);
  check_launch();
}

void summarise_ranges(const Inputs& inputs, const RowRange* ranges, Index count, Summary* summaries,
                      const Stream& stream) {
  summarise_blocks<<<count, kThreads, 0, stream.get()>>>(inputs, ranges, summaries);
  check_launch();
}

void arrange(const Inputs& inputs, const Catalogue& catalogue, const Arrangement& points,
             Buffer& scratch, const Stream& stream) {
  const int sets = static_cast<int>(catalogue.sets.size());
  const int count = static_cast<int>(catalogue.points);
  const int bits = catalogue.key_bits + std::bit_width(static_cast<unsigned>(sets - 1));
  cub::DoubleBuffer<std::uint64_t> keys;
  cub::DoubleBuffer<int> rows;
  std::size_t sort_bytes = 0;
  const auto sort = [&](void* memory) {
    check(cub::DeviceRadixSort::SortPairs(memory, sort_bytes, keys, rows, count, 0, bits,
                                          stream.get()),
          "sort points on the GPU");
  };
  sort(nullptr);
  const Index stride = round_up(count, 32);
  auto* words = scratch.reserve<std::uint64_t>(3 * stride + divide_up(sort_bytes, 8));
  keys = {words, words + stride};
  int* numbers = reinterpret_cast<int*>(words + 2 * stride);
  rows = {numbers, numbers + stride};

  const Level tiles{points, sets, 0, catalogue.boxes[0]};
  make_keys<<<tiles.blocks(), kThreads, 0, stream.get()>>>(inputs, tiles, catalogue.key_bits,
                                                           keys.Current(), rows.Current());
  sort(words + 3 * stride);
  gather_tiles<<<tiles.blocks(), kThreads, 0, stream.get()>>>(inputs, tiles, rows.Current());
  const int most_tiles = std::ranges::max(catalogue.sets, {}, &SetLayout::count).tiles();
  for (int level = 1; level < kLevels && most_tiles > tiles_under(level); ++level) {
    const Level above{points, sets, level, catalogue.boxes[level]};
    merge_boxes<<<above.blocks(), kThreads, 0, stream.get()>>>(above);
  }
  check_launch();
}

}  // namespace gpudist::cuda
