// The scan on Hopper's tensor cores. A block takes one split: its rounds stream through shared
// memory, and each warpgroup keeps its queries in registers. While some warpgroups select, the
// others multiply.

#include <bit>

#include "kernels/device/wgmma.cuh"
#include "kernels/neighbours/descriptors/keys.cuh"

namespace gpudist::cuda::descriptors {
namespace {

template <int kSteps>
struct Tuning {
  // Queries take 4 registers a step and tile: 128 registers hold 8 steps, and 168 hold 16.
  static constexpr int kQueryTiles = kSteps <= 8 ? 2 : 1;
  static constexpr int kWarpgroups = kSteps <= 4 ? 4 : 3;
  // As many rounds as fit in 227 KiB, up to a few microseconds' worth.
  static constexpr int kSlots = kSteps <= 8 ? 6 : 3;

  static constexpr int kThreads = kWarpgroups * wgmma::kGroupThreads;
  static constexpr int kBlockQueries = kWarpgroups * kQueryTiles * wgmma::kTileQueries;
};

template <int kSteps>
struct alignas(128) Round {
  struct Tile {
    wgmma::RowTile<kSteps> rows;
    uint4 biases[kLaneRows / 4][kQuadThreads];
  } tiles[2];
};

template <int kSteps>
using Ring = StageRing<Round<kSteps>, Tuning<kSteps>::kSlots>;

template <Code kCode>
constexpr wgmma::Operands kOperands = kCode == Code::bits    ? wgmma::Operands::bits
                                      : kCode == Code::bytes ? wgmma::Operands::bytes
                                                             : wgmma::Operands::halves;

template <Code kCode, int kSteps>
__global__ void __launch_bounds__(Tuning<kSteps>::kThreads, 1)
    scan(const __grid_constant__ Batch batch) {
  using Tuned = Tuning<kSteps>;
  extern __shared__ __align__(128) unsigned char shared_memory[];
  auto& ring = *reinterpret_cast<Ring<kSteps>*>(shared_memory);

  const ScanShare share(batch, blockIdx.x, Tuned::kBlockQueries);
  if (share.first_query >= share.queries) return;
  const auto* rounds =
      reinterpret_cast<const Round<kSteps>*>(batch.packed.tiles) + share.first_tile / 2;
  ring.start(rounds, share.rounds);

  const int group_query = share.first_query + threadIdx.x / wgmma::kGroupThreads *
                                                  Tuned::kQueryTiles * wgmma::kTileQueries;
  const auto query_of = [&](int tile, int half) {
    return group_query + tile * wgmma::kTileQueries + wgmma::query_in_tile(half);
  };
  wgmma::QueryFragment queries[Tuned::kQueryTiles][kSteps];
#pragma unroll
  for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
    constexpr int kPieceWords = PackedImages::kPieceStride / 4;
    const auto words_of = [&](int half) {
      const Place place = Place::of(share.query, share.query_row(query_of(tile, half)));
      return reinterpret_cast<const unsigned*>(batch.packed.pieces(place));
    };
    const unsigned* upper = words_of(0);
    const unsigned* lower = words_of(1);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      queries[tile][step] = {upper + 2 * step * kPieceWords, lower + 2 * step * kPieceWords,
                             kPieceWords};
    }
  }

  const int doubling = 2 << batch.packed.score_shift;
  PerHalf<Selection<SumOf<kCode>>> selections[Tuned::kQueryTiles];
  wgmma::Sums sums;
  for (unsigned index = 0; index < share.rounds; ++index) {
    const Round<kSteps>& round = ring.acquire(rounds, share.rounds, index);
    // Each group is closed before the next query tile starts: ptxas 13.0 misses that wgmma changes
    // `sums`, and would reuse one tile's open maximum for the other.
#pragma unroll
    for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        wgmma::multiply<kOperands<kCode>>(sums, queries[tile], round.tiles[i].rows);
#pragma unroll
        for (int octet = 0; octet < 8; ++octet) {
          const uint4 four = round.tiles[i].biases[octet / 2][lane_in_quad()];
          const uint2 biases = octet % 2 == 0 ? uint2{four.x, four.y} : uint2{four.z, four.w};
          for (int half = 0; half < 2; ++half) {
            selections[tile][half].add(std::bit_cast<SumOf<kCode>>(sums.at(half, octet, 0)),
                                       std::bit_cast<SumOf<kCode>>(sums.at(half, octet, 1)), biases,
                                       doubling, i == 0 && octet == 0);
          }
        }
      }
      for (int half = 0; half < 2; ++half) selections[tile][half].close_group(index);
    }
    ring.release(index);
  }
#pragma unroll
  for (int tile = 0; tile < Tuned::kQueryTiles; ++tile) {
#pragma unroll
    for (int half = 0; half < 2; ++half)
      selections[tile][half].store(batch, share, query_of(tile, half));
  }
}

template <Code kCode, int kSteps = wgmma_steps(kCode, 1)>
ScanKernel describe(int steps) {
  if constexpr (wgmma_steps(kCode, 2 * kSteps) != 0) {
    if (steps > kSteps) return describe<kCode, 2 * kSteps>(steps);
  }
  check(cudaFuncSetAttribute(scan<kCode, kSteps>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(Ring<kSteps>)),
        "load a GPU kernel");
  const auto launch = [](const Batch& batch, const Stream& stream) {
    scan<kCode, kSteps>
        <<<batch.scanners, Tuning<kSteps>::kThreads, sizeof(Ring<kSteps>), stream.get()>>>(batch);
    check_launch();
  };
  return {Tuning<kSteps>::kBlockQueries, 1, launch};
}

}  // namespace

ScanKernel wgmma_scan(Code code, int steps) {
  if (code == Code::bits) return describe<Code::bits>(steps);
  return code == Code::bytes ? describe<Code::bytes>(steps) : describe<Code::halves>(steps);
}

}  // namespace gpudist::cuda::descriptors
