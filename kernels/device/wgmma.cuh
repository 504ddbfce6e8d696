#pragma once

// Hopper's warpgroup products of 64 queries by rows in shared memory. Only files named *_wgmma.cu
// are compiled for the one target that has them.

#include <cstdint>
#include <type_traits>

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
  __device__ QueryFragment(const unsigned* upper, const unsigned* lower)
      : words{upper[lane_in_quad()], lower[lane_in_quad()], upper[4 + lane_in_quad()],
              lower[4 + lane_in_quad()]} {}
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

/// A thread's share of a product. Declare it outside all loops, or ptxas serialises the products.
struct Sums {
  int values[32] = {};

  /// The sum for one of this thread's queries and row 8 * `octet` + 2 * lane_in_quad() + `odd`.
  __device__ int at(int half, int octet, int odd) const {
    return values[4 * octet + 2 * half + odd];
  }
};

#define GPUDIST_SUMS_8(d, i)                                                                  \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]), "+r"(d[i + 5]), \
      "+r"(d[i + 6]), "+r"(d[i + 7])
#define GPUDIST_SUMS_32(d, i)                                                \
  GPUDIST_SUMS_8(d, i), GPUDIST_SUMS_8(d, i + 8), GPUDIST_SUMS_8(d, i + 16), \
      GPUDIST_SUMS_8(d, i + 24)
#define GPUDIST_SUMS_64(d) GPUDIST_SUMS_32(d, 0), GPUDIST_SUMS_32(d, 32)
// clang-format off
#define GPUDIST_TEN(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, " \
                       "%" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "
// clang-format on

/// Sets `sums` to the bits that queries in registers share with 64 rows, and waits for them.
template <int kSteps>
__device__ void count_shared_bits(Sums& sums, const QueryFragment (&query)[kSteps],
                                  const RowTile<kSteps>& rows) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const unsigned(&a)[4] = query[step].words;
    // clang-format off
    asm volatile(
        "{\n.reg .pred adds;\nsetp.ne.b32 adds, %37, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n64k256.s32.b1.b1.and.popc {"
        GPUDIST_TEN() GPUDIST_TEN(1) GPUDIST_TEN(2) "%30, %31}, {%32, %33, %34, %35}, %36, adds;\n}"
        : GPUDIST_SUMS_32(sums.values, 0)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(rows.descriptor(step)), "r"(step));
    // clang-format on
  }
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;"
               : GPUDIST_SUMS_32(sums.values, 0)
               :
               : "memory");
}

enum class Operands { bits, bytes, halves };

/// A thread's share of a product by 128 rows, as integers or as the bits of floats. It is laid out
/// as Sums are.
using LongSums = int[64];
/// By twice as many.
using WideSums = LongSums[2];

// clang-format off
#define GPUDIST_SIXTY GPUDIST_TEN() GPUDIST_TEN(1) GPUDIST_TEN(2) GPUDIST_TEN(3) GPUDIST_TEN(4) GPUDIST_TEN(5)
#define GPUDIST_WGMMA(instruction, operands, flag, ...)                                 \
  asm volatile("{\n.reg .pred adds;\nsetp.ne.b32 adds, " flag ", 0;\n"                  \
               "wgmma.mma_async.sync.aligned." instruction " {" operands ";\n}"         \
               : __VA_ARGS__                                                            \
               : "l"(kStrides | (kLow + queries)), "l"(kStrides | (kLow + rows)),       \
                 "r"(static_cast<int>(adds))                                            \
               : "memory")
#define GPUDIST_PRODUCT(depth_and_types, ending)                                        \
  if constexpr (std::is_same_v<AnySums, LongSums>)                                      \
    GPUDIST_WGMMA("m64n128" depth_and_types,                                            \
                  GPUDIST_SIXTY "%60, %61, %62, %63}, %64, %65, adds" ending, "%66",    \
                  GPUDIST_SUMS_64(sums));                                               \
  else                                                                                  \
    GPUDIST_WGMMA("m64n256" depth_and_types,                                            \
                  GPUDIST_SIXTY GPUDIST_TEN(6) GPUDIST_TEN(7) GPUDIST_TEN(8)            \
                  GPUDIST_TEN(9) GPUDIST_TEN(10) GPUDIST_TEN(11) "%120, %121, %122, "   \
                  "%123, %124, %125, %126, %127}, %128, %129, adds" ending, "%130",     \
                  GPUDIST_SUMS_64(sums[0]), GPUDIST_SUMS_64(sums[1]))
// clang-format on

/// Starts the product of 64 queries and the rows, each 32 bytes deep and laid out as in a
/// RowTile<1>, at these shared addresses, in units of 16 bytes.
template <Operands kOperands, class AnySums>
__device__ void start_product(AnySums& sums, unsigned queries, unsigned rows, bool adds) {
  constexpr std::uint64_t kStrides = std::uint64_t{16} << 32;
  constexpr unsigned kLow = 8 << 16;
  if constexpr (kOperands == Operands::bits) {
    GPUDIST_PRODUCT("k256.s32.b1.b1.and.popc", "");
  } else if constexpr (kOperands == Operands::bytes) {
    GPUDIST_PRODUCT("k32.s32.s8.s8", "");
  } else {
    GPUDIST_PRODUCT("k16.f32.f16.f16", ", 1, 1, 0, 0");
  }
}

__device__ inline void start_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Ends a batch of products, and waits for the one before.
__device__ inline void end_batch() {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;" ::: "memory");
}

__device__ inline void wait_for(WideSums& sums) {
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : GPUDIST_SUMS_64(sums[0]), GPUDIST_SUMS_64(sums[1])
               :
               : "memory");
}

/// Ends a batch of products, and waits for it.
__device__ inline void complete_batch(LongSums& sums) {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;"
               : GPUDIST_SUMS_64(sums)
               :
               : "memory");
}

// Two warpgroups take turns. Each waits for its own number, and passes on the other's.
__device__ inline void wait_for_turn(int group) {
  asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory");
}

__device__ inline void pass_turn(int group) {
  asm volatile("bar.arrive %0, 256;" ::"r"(1 + group) : "memory");
}

// A warpgroup changes the registers that each of its threads has.
template <int kCount>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

#undef GPUDIST_PRODUCT
#undef GPUDIST_WGMMA
#undef GPUDIST_SIXTY
#undef GPUDIST_TEN
#undef GPUDIST_SUMS_64
#undef GPUDIST_SUMS_32
#undef GPUDIST_SUMS_8

}  // namespace gpudist::cuda::wgmma
