#pragma once

// Hopper's warpgroup products of 64 queries, in registers, by 64 rows, in shared memory. Only files
// named *_wgmma.cu are compiled for the one target that has them.

#include <cstdint>

#include "kernels/device/stage_ring.cuh"

namespace gpudist::cuda::wgmma {

inline constexpr int kGroupThreads = 128;
inline constexpr int kTileQueries = 64;
inline constexpr int kTileRows = 64;

/// The query of this thread's upper (0) or lower (1) half of its warpgroup's tile.
__device__ inline int query_in_tile(int half) {
  return threadIdx.x % kGroupThreads / kWarpThreads * 16 + 8 * half + quad_index();
}

/// 32 bytes of a thread's two queries.
struct QueryFragment {
  unsigned words[4];

  QueryFragment() = default;
  /// The second 16 bytes of each query start `stride` words after the first.
  __device__ QueryFragment(const unsigned* upper, const unsigned* lower, int stride = 4)
      : words{upper[lane_in_quad()], lower[lane_in_quad()], upper[stride + lane_in_quad()],
              lower[stride + lane_in_quad()]} {}
};

/// Rows as the tensor cores read them: eight at a time, interleaved in pieces of 16 bytes.
template <int kSteps>
struct RowTile {
  uint4 pieces[kTileRows / 8][2 * kSteps][8];

  __device__ uint4& piece(int row, int index) { return pieces[row / 8][index][row % 8]; }

  /// The instruction's name for 32 bytes of every row: an address, and the strides to the next
  /// piece and to the next eight rows, all in units of 16 bytes.
  __device__ std::uint64_t descriptor(int step) const {
    constexpr std::uint64_t kStrides = std::uint64_t{8} << 16 | std::uint64_t{16 * kSteps} << 32;
    return kStrides + (shared_address(this) & 0x3FFFF) / 16 + 16 * step;
  }
};

/// A thread's share of a product, as integers or as the bits of floats. Declare it outside all
/// loops, or ptxas serialises the products.
struct Sums {
  int values[32] = {};

  /// The sum for one of this thread's queries and row 8 * `octet` + 2 * lane_in_quad() + `odd`.
  __device__ int at(int half, int octet, int odd) const {
    return values[4 * octet + 2 * half + odd];
  }
};

#define GPUDIST_EIGHT_SUMS(i)                                                                 \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]), "+r"(d[i + 5]), \
      "+r"(d[i + 6]), "+r"(d[i + 7])

#define GPUDIST_WGMMA(shape_and_types, ending)                                       \
  asm volatile(                                                                      \
      "{\n"                                                                          \
      ".reg .pred accumulate;\n"                                                     \
      "setp.ne.b32 accumulate, %37, 0;\n"                                            \
      "wgmma.mma_async.sync.aligned." shape_and_types                                \
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16," \
      " %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}," \
      " {%32, %33, %34, %35}, %36, accumulate" ending                                \
      ";\n"                                                                          \
      "}"                                                                            \
      : GPUDIST_EIGHT_SUMS(0), GPUDIST_EIGHT_SUMS(8), GPUDIST_EIGHT_SUMS(16),        \
        GPUDIST_EIGHT_SUMS(24)                                                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(rows.descriptor(step)), "r"(step))

enum class Operands { bits, bytes, halves };

/// Sets `sums` to the inner products of queries and rows, and waits for them.
template <Operands kOperands, int kSteps>
__device__ void multiply(Sums& sums, const QueryFragment (&query)[kSteps],
                         const RowTile<kSteps>& rows) {
  int(&d)[32] = sums.values;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const unsigned(&a)[4] = query[step].words;
    if constexpr (kOperands == Operands::bits) GPUDIST_WGMMA("m64n64k256.s32.b1.b1.and.popc", "");
    if constexpr (kOperands == Operands::bytes) GPUDIST_WGMMA("m64n64k32.s32.u8.u8", "");
    if constexpr (kOperands == Operands::halves)
      GPUDIST_WGMMA("m64n64k16.f32.f16.f16", ", 1, 1, 0");
  }
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;"
               : GPUDIST_EIGHT_SUMS(0), GPUDIST_EIGHT_SUMS(8), GPUDIST_EIGHT_SUMS(16),
                 GPUDIST_EIGHT_SUMS(24)
               :
               : "memory");
}

#undef GPUDIST_WGMMA
#undef GPUDIST_EIGHT_SUMS

}  // namespace gpudist::cuda::wgmma
