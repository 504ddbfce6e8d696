#pragma once

// A ring of shared-memory stages that Hopper's copy engine fills from consecutive global memory.

#include <cstdint>

#include "kernels/device/warp.cuh"

namespace gpudist::cuda {

/// An mbarrier in shared memory.
class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  /// Shows initialised barriers to the copy engine.
  __device__ static void publish() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

  /// Arrives once so many bytes have been copied.
  __device__ void expect(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Starts a copy to shared memory.
  __device__ void copy(void* to, const void* from, unsigned bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];"
        :
        : "r"(address()), "r"(shared_address(to)), "l"(from), "r"(bytes)
        : "memory");
  }

  /// Waits until the barrier has been completed for the `use`th time, counting from 0.
  __device__ void wait(unsigned use) {
    asm volatile(
        "{\n"
        ".reg .pred done;\n"
        "retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra retry;\n"
        "}"
        :
        : "r"(address()), "r"(use & 1)
        : "memory");
  }

 private:
  __device__ unsigned address() const { return shared_address(&state_); }

  std::uint64_t state_;
};

/// Lives in shared memory. All threads of the block call `start`, then `acquire` and `release` for
/// each stage in turn.
///
/// Thread 0 refills a slot two stages after using it, when the other warps have nearly always left
/// it too. That saves a producer warp, whose registers the consumers need.
template <class Stage, int kSlots>
class StageRing {
 public:
  __device__ void start(const Stage* stages, unsigned count) {
    if (threadIdx.x == 0) {
      for (int slot = 0; slot < kSlots; ++slot) {
        filled_[slot].init(1);
        emptied_[slot].init(blockDim.x / kWarpThreads);
      }
      Barrier::publish();
      for (unsigned index = 0; index < kSlots && index < count; ++index) fill(stages, index);
    }
    __syncthreads();
  }

  __device__ const Stage& acquire(const Stage* stages, unsigned count, unsigned index) {
    if (threadIdx.x == 0 && index >= kLag && index - kLag + kSlots < count) {
      emptied_[(index - kLag) % kSlots].wait((index - kLag) / kSlots);
      fill(stages, index - kLag + kSlots);
    }
    __syncwarp();
    filled_[index % kSlots].wait(index / kSlots);
    return slots_[index % kSlots];
  }

  __device__ void release(unsigned index) {
    __syncwarp();
    if (lane_index() == 0) emptied_[index % kSlots].arrive();
  }

 private:
  static constexpr unsigned kLag = 2;
  static_assert(kSlots > kLag, "a stage must be requested before it is needed");

  __device__ void fill(const Stage* stages, unsigned index) {
    filled_[index % kSlots].expect(sizeof(Stage));
    filled_[index % kSlots].copy(&slots_[index % kSlots], stages + index, sizeof(Stage));
  }

  Stage slots_[kSlots];
  Barrier filled_[kSlots];
  Barrier emptied_[kSlots];
};

}  // namespace gpudist::cuda
