#pragma once

// Warp-wide products of 16 queries by 8 rows, 32 bytes deep. Only files named *_mma.cu are compiled
// for targets that have them.
//
// A lane gives 8 bytes each of its quad's upper query, of the query 8 below it, and of its quad's
// row. Its sums are the upper query's with two neighbouring rows, then the lower query's.

namespace gpudist::cuda::mma {

#define GPUDIST_MMA(shape_and_types, sum)                                \
  asm("mma.sync.aligned." shape_and_types                                \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])           \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(rows.x), "r"(rows.y))

/// Adds popcount(query AND row).
__device__ inline void count_shared_bits(int (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
  GPUDIST_MMA("m16n8k256.row.col.s32.b1.b1.s32.and.popc", "+r");
}

__device__ inline void multiply_bytes(int (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
  GPUDIST_MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r");
}

__device__ inline void multiply_halves(float (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
  GPUDIST_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

#undef GPUDIST_MMA

}  // namespace gpudist::cuda::mma
