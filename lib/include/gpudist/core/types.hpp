#pragma once

#include <cstdint>

// Marks the scalar rules that the CPU and the CUDA back end both compile.
#ifdef __CUDACC__
#define GPUDIST_HOST_DEVICE __host__ __device__
#else
#define GPUDIST_HOST_DEVICE
#endif

namespace gpudist {

/// Every row number, count and size in bytes, so that no product of two of them overflows.
using Index = std::int64_t;

inline constexpr Index kKiB = Index{1} << 10;
inline constexpr Index kMiB = Index{1} << 20;
inline constexpr Index kGiB = Index{1} << 30;

template <class T>
inline constexpr Index kBytesOf = static_cast<Index>(sizeof(T));

GPUDIST_HOST_DEVICE constexpr Index divide_up(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

GPUDIST_HOST_DEVICE constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace gpudist
