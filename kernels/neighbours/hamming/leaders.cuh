#pragma once

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/hamming/scan.hpp"

namespace gpudist::cuda::hamming {

__device__ inline int differing_bits(uint4 a, uint4 b) {
  return __popc(a.x ^ b.x) + __popc(a.y ^ b.y) + __popc(a.z ^ b.z) + __popc(a.w ^ b.w);
}

__device__ inline int distance(const uint4* a, const uint4* b, int steps) {
  int bits = 0;
  for (int i = 0; i < 2 * steps; ++i) bits += differing_bits(a[i], __ldg(b + i));
  return bits;
}

/// Merges the leaders of a quad's four lanes, and stores them as that query's result in a split.
__device__ inline void store_from_quad(Leaders leaders, const ScanJob& job, int query, int split) {
  for (int lanes = 1; lanes < kQuadThreads; lanes *= 2) {
    const Leaders other{__shfl_xor_sync(kAllLanes, leaders.first, lanes),
                        __shfl_xor_sync(kAllLanes, leaders.second, lanes)};
    leaders.offer(other.first);
    leaders.offer(other.second);
  }
  if (lane_in_quad() == 0 && query < job.query.rows) {
    job.leaders[Index{query} * job.splits + split] = leaders;
  }
}

}  // namespace gpudist::cuda::hamming
