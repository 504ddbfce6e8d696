#pragma once

#include <cstdint>

#include "kernels/lasso/kernels.hpp"

namespace gpudist::cuda {

/// Neighbouring elements, moved by one instruction (or two, for 32 bytes).
template <class T, int kCount>
struct alignas(std::min<std::size_t>(16, sizeof(T) * kCount)) Pack {
  T values[kCount];
};

template <int kCount, class T>
__device__ Pack<T, kCount> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, kCount>*>(from);
}

inline bool is_aligned(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % 16 == 0;
}

__device__ inline Index thread_index() { return Index{blockIdx.x} * kLassoThreads + threadIdx.x; }

/// Starts at least `threads` threads.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), Index threads, cudaStream_t stream,
            const Arguments&... arguments) {
  const auto blocks = static_cast<unsigned>(divide_up(threads, kLassoThreads));
  kernel<<<blocks, kLassoThreads, 0, stream>>>(arguments...);
  check_launch();
}

}  // namespace gpudist::cuda
