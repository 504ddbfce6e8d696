// The warp scan with the smaller tensor-core instructions of sm_75, which later GPUs have too.

#include "kernels/neighbours/descriptors/warp_scan.cuh"

namespace gpudist::cuda::descriptors {
namespace {

struct ByteProduct {
  using Sum = int;

  __device__ static void multiply(int (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
    const auto quarter = [](int* two, unsigned query, unsigned row) {
      asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+r"(two[0]), "+r"(two[1])
          : "r"(query), "r"(row));
    };
    quarter(sums, upper.x, rows.x);
    quarter(sums + 2, lower.x, rows.x);
    quarter(sums, upper.y, rows.y);
    quarter(sums + 2, lower.y, rows.y);
  }
};

struct HalfProduct {
  using Sum = float;

  __device__ static void multiply(float (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
    const auto half = [&](unsigned upper_word, unsigned lower_word, unsigned row) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
          " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(upper_word), "r"(lower_word), "r"(row));
    };
    half(upper.x, lower.x, rows.x);
    half(upper.y, lower.y, rows.y);
  }
};

}  // namespace

ScanKernel mma75_scan(Code code) {
  return code == Code::bytes ? warp_scan::describe<ByteProduct>()
                             : warp_scan::describe<HalfProduct>();
}

}  // namespace gpudist::cuda::descriptors
