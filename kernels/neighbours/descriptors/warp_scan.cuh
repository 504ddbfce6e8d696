#pragma once

// The scan on mma.sync, for rows of any width. A warp takes one split for 32 queries, a tile of
// rows at a time, and fetches both sides' fragments through the cache; the warps of a block mostly
// share their rows.
//
// `Product::multiply(sums, upper, lower, rows)` adds one step of 16 queries by 8 rows. Any order of
// a step's bytes will do if both operands share it, so a lane takes 8 consecutive ones.

#include "kernels/neighbours/descriptors/keys.cuh"

namespace gpudist::cuda::descriptors::warp_scan {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / kWarpThreads;
inline constexpr int kQueryTiles = 2;
inline constexpr int kWarpQueries = 16 * kQueryTiles;
inline constexpr int kOctets = kTileRows / 8;

/// This lane's bytes of a row's first step; each next step is kStepStride words on.
inline constexpr int kStepStride = 2 * PackedImages::kPieceStride / sizeof(uint2);
__device__ inline const uint2* lane_bytes(const PackedImages& packed, Place place) {
  const std::uint8_t* piece =
      packed.pieces(place) + lane_in_quad() / 2 * PackedImages::kPieceStride;
  return reinterpret_cast<const uint2*>(piece) + lane_in_quad() % 2;
}

template <class Product>
__global__ void __launch_bounds__(kThreads, 2) scan(const __grid_constant__ Batch batch) {
  using Sum = typename Product::Sum;
  const int scanner = blockIdx.x * kWarps + threadIdx.x / kWarpThreads;
  if (scanner >= batch.scanners) return;
  const ScanShare share(batch, scanner, kWarpQueries);
  if (share.first_query >= share.queries) return;
  const PackedImages& packed = batch.packed;

  const auto query_of = [&](int octet) { return share.first_query + 8 * octet + quad_index(); };
  const uint2* queries[2 * kQueryTiles];
  for (int i = 0; i < 2 * kQueryTiles; ++i) {
    queries[i] = lane_bytes(packed, Place::of(share.query, share.query_row(query_of(i))));
  }
  Selection<Sum> selections[2 * kQueryTiles];
  for (unsigned tile = 0; tile < 2 * share.rounds; ++tile) {
    const uint2* rows = lane_bytes(packed, {share.first_tile + tile, quad_index()});
    Sum sums[kOctets][kQueryTiles][4] = {};
#pragma unroll 2
    for (int offset = 0; offset < packed.steps * kStepStride; offset += kStepStride) {
      uint2 query[2 * kQueryTiles];
      for (int i = 0; i < 2 * kQueryTiles; ++i) query[i] = __ldg(queries[i] + offset);
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        const uint2 row = __ldg(rows + octet * packed.steps * kStepStride + offset);
        for (int i = 0; i < kQueryTiles; ++i) {
          Product::multiply(sums[octet][i], query[2 * i], query[2 * i + 1], row);
        }
      }
    }
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const Place place{share.first_tile + tile, 8 * octet + 2 * lane_in_quad()};
      const uint2 biases = __ldg(reinterpret_cast<const uint2*>(packed.bias(place)));
#pragma unroll
      for (int i = 0; i < 2 * kQueryTiles; ++i) {
        const Sum* pair = sums[octet][i / 2] + 2 * (i % 2);
        selections[i].add(pair[0], pair[1], biases, 2 << packed.score_shift,
                          tile % 2 == 0 && octet == 0);
      }
    }
    if (tile % 2 == 0) continue;
    for (Selection<Sum>& selection : selections) selection.close_group(tile / 2);
  }
#pragma unroll
  for (int i = 0; i < 2 * kQueryTiles; ++i) selections[i].store(batch, share, query_of(i));
}

template <class Product>
ScanKernel describe() {
  const auto launch = [](const Batch& batch, const Stream& stream) {
    scan<Product><<<divide_up(batch.scanners, kWarps), kThreads, 0, stream.get()>>>(batch);
    check_launch();
  };
  return {kWarpQueries, 2 * kWarps, launch};
}

}  // namespace gpudist::cuda::descriptors::warp_scan
