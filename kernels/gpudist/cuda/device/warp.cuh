#pragma once

namespace gpudist::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

__device__ inline int lane_index() { return threadIdx.x % kWarpThreads; }

// Tensor-core fragments give each row of a tile to a *quad*: four neighbouring lanes.
inline constexpr int kQuadThreads = 4;
__device__ inline int quad_index() { return lane_index() / kQuadThreads; }
__device__ inline int lane_in_quad() { return threadIdx.x % kQuadThreads; }

}  // namespace gpudist::cuda
