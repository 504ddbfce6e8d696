#include "gpudist/cuda/parcel.hpp"

namespace gpudist::cuda {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads) fetch(uint4* to, const uint4* from, int count) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  if (index < count) to[index] = from[index];
}

}  // namespace

// A kernel reads the pinned memory, because handing over from the copy engine to the next kernel
// takes longer than a small copy does.
void Parcel::send(const Stream& stream) const {
  static_assert(kAlignment == sizeof(uint4));
  const int count = static_cast<int>(used_ / kAlignment);
  fetch<<<divide_up(count, kThreads), kThreads, 0, stream.get()>>>(
      reinterpret_cast<uint4*>(device_), reinterpret_cast<const uint4*>(host_), count);
  check_launch();
}

}  // namespace gpudist::cuda
