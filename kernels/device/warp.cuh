#pragma once

namespace gpudist::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

__device__ inline int lane_index() { return threadIdx.x % kWarpThreads; }

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// `is_first ? first : second`, which the compiler cannot turn into a branch or an index.
__device__ inline int choose(bool is_first, int first, int second) {
#ifdef __CUDA_ARCH__
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\nselp.b32 %0, %0, %1, p;\n}"
               : "+r"(first)
               : "r"(second), "r"(static_cast<int>(is_first)));
  return first;
#else
  return is_first ? first : second;
#endif
}

/// Stores two words in global memory, likewise without a branch.
__device__ inline void store_if(bool is_wanted, void* to, int first, int second) {
#ifdef __CUDA_ARCH__
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %3, 0;\n@p st.global.v2.b32 [%0], {%1, %2};\n}"
               :
               : "l"(to), "r"(first), "r"(second), "r"(static_cast<int>(is_wanted)));
#else
  if (is_wanted) *(int2*)to = {first, second};
#endif
}

/// Into the second-level cache.
__device__ inline void prefetch(const void* line) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
#endif
}

/// A *team* is eight neighbouring lanes.
inline constexpr int kTeamThreads = 8;
__device__ inline int lane_in_team() { return threadIdx.x % kTeamThreads; }

/// `value` of all lanes of the team, joined in the order of measure_tree(). The whole warp calls
/// it.
template <class T, class Join>
__device__ T over_team(T value, Join join) {
  for (int lanes = kTeamThreads / 2; lanes > 0; lanes /= 2)
    value = join(value, __shfl_xor_sync(kAllLanes, value, lanes));
  return value;
}

template <class T>
__device__ T team_sum(T value) {
  return over_team(value, [](T a, T b) { return a + b; });
}

/// The sum of `value` over this lane and those before it.
__device__ inline int running_sum(int value) {
  for (int lanes = 1; lanes < kWarpThreads; lanes *= 2) {
    const int earlier = __shfl_up_sync(kAllLanes, value, lanes);
    if (lane_index() >= lanes) value += earlier;
  }
  return value;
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
