#pragma once

namespace gpudist::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

__device__ inline int lane_index() { return threadIdx.x % kWarpThreads; }

// Tensor-core fragments give each row of a tile to a *quad*: four neighbouring lanes.
inline constexpr int kQuadThreads = 4;
__device__ inline int quad_index() { return lane_index() / kQuadThreads; }
__device__ inline int lane_in_quad() { return threadIdx.x % kQuadThreads; }

/// A value for each of the two rows of a tile that a thread holds. Use it instead of a second array
/// bound: nvcc 13.0 runs default member initialisers for the first row only of a local T[m][n].
template <class T>
struct PerHalf {
  T upper;
  T lower;

  __device__ T& operator[](int half) { return half == 0 ? upper : lower; }
};

}  // namespace gpudist::cuda
