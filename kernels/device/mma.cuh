#pragma once

// Warp-wide products of 16 queries by 8 rows, and the loads that feed them. Files named *_mma.cu
// get the instructions of sm_80 and later, and others the smaller ones of sm_75.
//
// A lane gives a pair of words each of its quad's upper query, of the query 8 below it, and of its
// quad's row. Its sums are the upper query's with two neighbouring rows, then the lower query's.

#include "kernels/device/warp.cuh"

namespace gpudist::cuda::mma {
// These differ between files, so each file has its own.
namespace {

#define GPUDIST_MMA(shape_and_types, sum, word)                          \
  asm("mma.sync.aligned." shape_and_types                                \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])           \
      : word(upper.x), word(lower.x), word(upper.y), word(lower.y), word(rows.x), word(rows.y))

#define GPUDIST_QUARTER(shape_and_types, kind, at, query, row)               \
  asm("mma.sync.aligned." shape_and_types " {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+" kind(sums[at]), "+" kind(sums[at + 1])                           \
      : kind(query), kind(row))

#define GPUDIST_QUARTERS(shape_and_types, kind)               \
  GPUDIST_QUARTER(shape_and_types, kind, 0, upper.x, rows.x); \
  GPUDIST_QUARTER(shape_and_types, kind, 2, lower.x, rows.x); \
  GPUDIST_QUARTER(shape_and_types, kind, 0, upper.y, rows.y); \
  GPUDIST_QUARTER(shape_and_types, kind, 2, lower.y, rows.y)

/// Adds popcount(query AND row). Not on sm_75.
[[maybe_unused]] __device__ void count_shared_bits(int* sums, uint2 upper, uint2 lower,
                                                   uint2 rows) {
  GPUDIST_MMA("m16n8k256.row.col.s32.b1.b1.s32.and.popc", "+r", "r");
}

[[maybe_unused]] __device__ void multiply_bytes(int* sums, uint2 upper, uint2 lower, uint2 rows) {
#if __CUDA_ARCH__ >= 800
  GPUDIST_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", "r");
#else
  GPUDIST_QUARTERS("m8n8k16.row.col.s32.s8.s8.s32", "r");
#endif
}

/// The sums are the bits of floats.
[[maybe_unused]] __device__ void multiply_halves(int* sums, uint2 upper, uint2 lower, uint2 rows) {
#if __CUDA_ARCH__ >= 800
  GPUDIST_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+r", "r");
#else
  const auto half = [&](unsigned upper_word, unsigned lower_word, unsigned row) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(upper_word), "r"(lower_word), "r"(row));
  };
  half(upper.x, lower.x, rows.x);
  half(upper.y, lower.y, rows.y);
#endif
}

/// Not on sm_75.
[[maybe_unused]] __device__ void multiply_doubles(double* sums, double2 upper, double2 lower,
                                                  double2 rows) {
#if __CUDA_ARCH__ >= 900
  GPUDIST_MMA("m16n8k8.row.col.f64.f64.f64.f64", "+d", "d");
#else
  GPUDIST_QUARTERS("m8n8k4.row.col.f64.f64.f64.f64", "d");
#endif
}

#undef GPUDIST_QUARTERS
#undef GPUDIST_QUARTER
#undef GPUDIST_MMA

/// This lane's words of 16 rows of 32 bytes in shared memory, which are interleaved eight at a time
/// in pieces of 16 bytes.
[[maybe_unused]] __device__ void load_rows(const uint4* rows, uint2& upper, uint2& lower) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(upper.x), "=r"(upper.y), "=r"(lower.x), "=r"(lower.y)
               : "r"(shared_address(rows + lane_index()))
               : "memory");
}

/// Starts a copy to shared memory.
[[maybe_unused]] __device__ void start_copy(uint4* to, const uint4* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
#else
  *to = *from;
#endif
}

/// Ends a batch of copies.
[[maybe_unused]] __device__ void end_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Until at most kPending batches are under way.
template <int kPending>
__device__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

}  // namespace
}  // namespace gpudist::cuda::mma
