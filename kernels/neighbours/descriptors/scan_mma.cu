// The warp scan with the tensor-core instructions of sm_80 and later.

#include "kernels/device/mma.cuh"
#include "kernels/neighbours/descriptors/warp_scan.cuh"

namespace gpudist::cuda::descriptors {
namespace {

template <Code kCode>
struct Product {
  using Sum = SumOf<kCode>;

  __device__ static void multiply(Sum (&sums)[4], uint2 upper, uint2 lower, uint2 rows) {
    if constexpr (kCode == Code::bits) mma::count_shared_bits(sums, upper, lower, rows);
    if constexpr (kCode == Code::bytes) mma::multiply_bytes(sums, upper, lower, rows);
    if constexpr (kCode == Code::halves) mma::multiply_halves(sums, upper, lower, rows);
  }
};

}  // namespace

ScanKernel mma_scan(Code code) {
  if (code == Code::bits) return warp_scan::describe<Product<Code::bits>>();
  return code == Code::bytes ? warp_scan::describe<Product<Code::bytes>>()
                             : warp_scan::describe<Product<Code::halves>>();
}

}  // namespace gpudist::cuda::descriptors
