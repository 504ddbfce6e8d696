#pragma once

namespace gpudist::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

__device__ inline int lane_index() { return threadIdx.x % kWarpThreads; }

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// The last of `count` indices whose key is at most `value`; keys ascend from one that is. The
/// whole warp calls it, and looks in 32 places at a time.
template <class KeyOf, class Value>
__device__ int find_last_at_most(int count, KeyOf key_of, Value value) {
  int first = 0;
  while (count > 1) {
    const int step = (count + kWarpThreads - 1) / kWarpThreads;
    const int offset = lane_index() * step;
    const bool fits = offset < count && key_of(first + offset) <= value;
    const int skipped = (__popc(__ballot_sync(kAllLanes, fits)) - 1) * step;
    first += skipped;
    count = min(step, count - skipped);
  }
  return first;
}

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
