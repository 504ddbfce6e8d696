#pragma once

// What the two scans for Hopper share. In both, one thread has the copy engine stream packed rows
// through rings of buffers in shared memory, and warpgroups multiply them by 64 queries each.

#include "kernels/device/wgmma.cuh"
#include "kernels/neighbours/scan/sinks.cuh"

namespace gpudist::cuda::scan {

inline constexpr int kSharedBytes = 227 * kKiB;
inline constexpr int kGroupStepBytes = wgmma::kTileQueries * kStepBytes;

template <Code kCode>
inline constexpr wgmma::Operands kOperands = kCode == Code::bits    ? wgmma::Operands::bits
                                             : kCode == Code::bytes ? wgmma::Operands::bytes
                                                                    : wgmma::Operands::halves;

/// The state of a ring of buffers.
template <int kSlots>
struct Ring {
  Barrier filled[kSlots];
  Barrier emptied[kSlots];

  __device__ void init(int warpgroups) {
    for (Barrier& barrier : filled) barrier.init(1);
    for (Barrier& barrier : emptied) barrier.init(warpgroups * wgmma::kGroupThreads / kWarpThreads);
  }

  /// Each consuming warp calls it.
  __device__ void release(int slot) {
    __syncwarp();
    if (lane_index() == 0) emptied[slot].arrive();
  }
};

struct Cursor {
  int slot = 0;
  unsigned lap = 0;

  __device__ void advance(int slots) {
    if (++slot < slots) return;
    slot = 0;
    lap ^= 1;
  }
};

/// Through the shuffle, the compiler knows that a warp has one value.
__device__ inline int uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

/// With all of a multiprocessor's shared memory, and a last warpgroup that produces.
template <class Job, class Layout>
void launch_pipeline(void (*kernel)(Job, Layout), int consumers, const Job& job, int blocks,
                     const Stream& stream) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
        "load a GPU kernel");
  kernel<<<blocks, (consumers + 1) * wgmma::kGroupThreads, kSharedBytes, stream.get()>>>(
      job, Layout::of(job.train.steps));
  check_launch();
}

}  // namespace gpudist::cuda::scan
