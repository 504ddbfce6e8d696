// The scan on Hopper's tensor cores. A first kernel packs the training rows as wgmma reads them.
// Then a block searches one split: packed rows stream through shared memory, and each warpgroup
// keeps two tiles of queries in registers. While some warpgroups select, the others multiply.
//
// Selection costs as much as the product, so it handles two rows at a time, as 16-bit keys:
//   (2 popcount(q AND t) + bits - |t|) above (the last position in the group - the row's position).
// The first part is bits + |q| - distance, so the largest key is the nearest row, and the first of
// its ties.

#include "kernels/device/wgmma.cuh"
#include "kernels/neighbours/hamming/leaders.cuh"

namespace gpudist::cuda::hamming {
namespace {

template <int kSteps>
struct Tuning {
  // Six warpgroups have 80 registers a thread, which queries of up to two steps leave enough of.
  static constexpr int kWarpgroups = kSteps <= 2 ? 6 : 4;
  static constexpr int kQueryTiles = 2;
  static constexpr int kSlots = 4;
  // Four slots must fit in 227 KiB.
  static constexpr int kStageRounds = kSteps <= 3 ? 4 : 2;
  // A score is at most twice the bits, and shares 16 bits with the position.
  static constexpr int kPositionBits = kSteps <= 3 ? 5 : 4;

  static constexpr int kThreads = kWarpgroups * wgmma::kGroupThreads;
  static constexpr int kBlockQueries = kWarpgroups * kQueryTiles * wgmma::kTileQueries;
  static constexpr int kGroupRows = 1 << kPositionBits;
};

// A round is two tiles, shuffled so that each lane of a quad gets one window: 16 rows from each.
constexpr int kRoundTiles = 2;
constexpr int kRoundRows = kRoundTiles * wgmma::kTileRows;
constexpr int kLaneRows = wgmma::kTileRows / kQuadThreads;
static_assert(kRoundTiles * kLaneRows == kWindowRows);

/// Rows that do not exist are all zeros here, so their key is 0, and loses to every row.
template <int kSteps>
struct PackedTile {
  wgmma::RowTile<kSteps> rows;
  /// Each row's key when it shares no bit with the query, as a quad loads them 8 at a time.
  alignas(16) std::uint16_t base_keys[2][kQuadThreads][kLaneRows / 2];
};

template <int kSteps>
struct alignas(128) Stage {
  static constexpr int kTiles = Tuning<kSteps>::kStageRounds * kRoundTiles;
  static constexpr int kRows = kTiles * wgmma::kTileRows;

  PackedTile<kSteps> tiles[kTiles];
};

template <int kSteps>
using Ring = StageRing<Stage<kSteps>, Tuning<kSteps>::kSlots>;

/// A block packs a round, and a thread a row, in the order of the tiles so that stores coalesce.
template <int kSteps>
__global__ void __launch_bounds__(kRoundRows) pack(PaddedRows train, PackedTile<kSteps>* tiles) {
  constexpr int kGroupRows = Tuning<kSteps>::kGroupRows;
  const int half = threadIdx.x / wgmma::kTileRows;
  const int slot = threadIdx.x % wgmma::kTileRows;
  const int lane = slot % 8 / 2;
  const int position = slot / 8 * 2 + slot % 2;
  const int row = blockIdx.x * kRoundRows + lane * kWindowRows + half * kLaneRows + position;
  const bool exists = row < train.rows;

  PackedTile<kSteps>& tile = tiles[blockIdx.x * kRoundTiles + half];
  int clear_bits = 8 * kStepBytes * kSteps;
  for (int i = 0; i < 2 * kSteps; ++i) {
    const uint4 piece = exists ? __ldg(train.row<uint4>(row) + i) : uint4{};
    tile.rows.piece(slot, i) = piece;
    clear_bits -= differing_bits(piece, uint4{});
  }
  tile.base_keys[position / 8][lane][position % 8] =
      (exists ? clear_bits * kGroupRows : 0) + kGroupRows - 1 - row % kGroupRows;
}

/// One query's two best groups, among those of one lane. Their keys are widened to 32 bits, with
/// the group's number, counted downwards, between the score and the position.
template <int kPositionBits>
class Selection {
 public:
  /// Takes this lane's 16 rows of a tile into the open group.
  __device__ void add(const wgmma::Sums& sums, int tile, int half, const unsigned (&base_keys)[8]) {
    constexpr unsigned kScale = 2 << kPositionBits;
    const auto keys = [&](int octet) {
      const unsigned even = sums.at(half, octet, 0);
      const unsigned odd = sums.at(half, octet, 1);
      // Permutations and multiplications use different pipes, so take turns. The turns must differ
      // between query tiles: ptxas 13.0 misses that wgmma changes `sums`, and would reuse one
      // tile's maximum for the other if both were spelled alike.
      return (octet + tile) % 2 == 0 ? __byte_perm(even, odd, 0x5410) * kScale + base_keys[octet]
                                     : odd * (kScale << 16) + (even * kScale + base_keys[octet]);
    };
#pragma unroll
    for (int octet = 0; octet < 8; octet += 2) {
      open_ = __vimax3_u16x2(open_, keys(octet), keys(octet + 1));
    }
  }

  __device__ void close_group(unsigned group) {
    const unsigned doubled = __vmaxu2(open_, __byte_perm(open_, 0, 0x1032));
    const unsigned key = (doubled & ~kGroupMask) | (kGroupMask - (group << kPositionBits));
    second_ = max(second_, min(first_, key));
    first_ = max(first_, key);
    open_ = 0;
  }

  /// `first_row` starts the split.
  __device__ Leaders leaders(int first_row) const {
    const auto widen = [&](unsigned key) {
      constexpr int kGroupRows = 1 << kPositionBits;
      const unsigned in_lane = ~key & (kGroupMask | (kGroupRows - 1));
      const unsigned row =
          in_lane / kWindowRows * kRoundRows + lane_in_quad() * kWindowRows + in_lane % kWindowRows;
      return Leaders::key(~key >> (16 + kPositionBits), first_row + row);
    };
    return {widen(first_), widen(second_)};
  }

 private:
  static constexpr unsigned kGroupMask = 0xFFFFU << kPositionBits;
  static_assert(kMaxScanRows / kQuadThreads >> kPositionBits <= 0x10000);

  unsigned open_ = 0;
  unsigned first_ = 0;
  unsigned second_ = 0;
};

template <int kSteps>
__global__ void __launch_bounds__(Tuning<kSteps>::kThreads, 1)
    scan(ScanJob job, const Stage<kSteps>* packed) {
  using Tuned = Tuning<kSteps>;
  constexpr int kGroupTiles = Tuned::kGroupRows / kLaneRows;
  extern __shared__ __align__(128) unsigned char shared_memory[];
  auto& ring = *reinterpret_cast<Ring<kSteps>*>(shared_memory);

  const int split = blockIdx.y;
  const int first_row = split * job.split_rows;
  const Stage<kSteps>* stages = packed + first_row / Stage<kSteps>::kRows;
  const unsigned stage_count =
      divide_up(min(job.split_rows, job.train.rows - first_row), Stage<kSteps>::kRows);
  ring.start(stages, stage_count);

  const auto query_of = [&](int tile, int half) {
    const int tile_in_block = threadIdx.x / wgmma::kGroupThreads * Tuned::kQueryTiles + tile;
    return blockIdx.x * Tuned::kBlockQueries + tile_in_block * wgmma::kTileQueries +
           wgmma::query_in_tile(half);
  };
  wgmma::QueryFragment queries[Tuned::kQueryTiles][kSteps];
  for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
    for (int step = 0; step < kSteps; ++step) {
      queries[tile][step] = {job.query.row_or_last<unsigned>(query_of(tile, 0)) + 8 * step,
                             job.query.row_or_last<unsigned>(query_of(tile, 1)) + 8 * step};
    }
  }

  PerHalf<Selection<Tuned::kPositionBits>> selections[Tuned::kQueryTiles];
  wgmma::Sums sums;
  for (unsigned index = 0; index < stage_count; ++index) {
    const Stage<kSteps>& stage = ring.acquire(stages, stage_count, index);
#pragma unroll
    for (int i = 0; i < Stage<kSteps>::kTiles; ++i) {
      const PackedTile<kSteps>& rows = stage.tiles[i];
      const uint4 low = *reinterpret_cast<const uint4*>(rows.base_keys[0][lane_in_quad()]);
      const uint4 high = *reinterpret_cast<const uint4*>(rows.base_keys[1][lane_in_quad()]);
      const unsigned base_keys[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
      for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
        wgmma::count_shared_bits(sums, queries[tile], rows.rows);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          selections[tile][half].add(sums, tile, half, base_keys);
          if ((i + 1) % kGroupTiles != 0) continue;
          selections[tile][half].close_group(index * (Stage<kSteps>::kTiles / kGroupTiles) +
                                             i / kGroupTiles);
        }
      }
    }
    ring.release(index);
  }
#pragma unroll
  for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
    for (int half = 0; half < 2; ++half) {
      store_from_quad(selections[tile][half].leaders(first_row), job, query_of(tile, half), split);
    }
  }
}

template <int kSteps>
void launch(const ScanJob& job, Buffer& packed, const Stream& stream) {
  using Tuned = Tuning<kSteps>;
  static_assert(sizeof(Stage<kSteps>) == Stage<kSteps>::kTiles * sizeof(PackedTile<kSteps>));
  const Index stage_count = divide_up(job.train.rows, Stage<kSteps>::kRows);
  Stage<kSteps>* stages = packed.reserve<Stage<kSteps>>(stage_count);
  pack<kSteps><<<stage_count * Tuned::kStageRounds, kRoundRows, 0, stream.get()>>>(
      job.train, reinterpret_cast<PackedTile<kSteps>*>(stages));
  const dim3 grid(divide_up(job.query.rows, Tuned::kBlockQueries), job.splits);
  scan<kSteps><<<grid, Tuned::kThreads, sizeof(Ring<kSteps>), stream.get()>>>(job, stages);
  check_launch();
}

template <int kSteps>
ScanKernel describe() {
  check(cudaFuncSetAttribute(scan<kSteps>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(Ring<kSteps>)),
        "load a GPU kernel");
  return {.worker_queries = Tuning<kSteps>::kBlockQueries,
          .workers_per_multiprocessor = 1,
          .row_multiple = Stage<kSteps>::kRows,
          .overhead_rows = 400,
          .launch = launch<kSteps>};
}

}  // namespace

ScanKernel wgmma_scan(int steps) {
  constexpr ScanKernel (*kWidths[kMaxWgmmaSteps])() = {describe<1>, describe<2>, describe<3>,
                                                       describe<4>};
  return kWidths[steps - 1]();
}

}  // namespace gpudist::cuda::hamming
