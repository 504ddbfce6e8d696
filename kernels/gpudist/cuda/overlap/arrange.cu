// Summarises, sorts and boxes point sets. After the summary, a warp handles one tile or one box.

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "gpudist/cuda/device/warp.cuh"
#include "gpudist/cuda/overlap/kernels.hpp"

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

}  // namespace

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
