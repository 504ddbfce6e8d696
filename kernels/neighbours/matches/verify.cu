// Geometric verification. A block takes a pair: its warps draw a group of samples each, a lane
// solves one, and the whole warp scores each sound model on the voters in shared memory.

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/matches/batch.hpp"
#include "neighbours/verification/verification.hpp"

#define GPUDIST_LANE_FUNCTION __device__ __forceinline__
#define GPUDIST_STEP_FUNCTION __device__ __noinline__
#define GPUDIST_UNROLL _Pragma("unroll")

namespace gpudist::cuda::matches {
namespace {
namespace team {

using namespace verification;
using verification::Frame;

using Floats = float;
constexpr int kLanes = kWarpThreads;

__device__ float splat(float value) { return value; }
__device__ float lane_numbers() { return static_cast<float>(lane_index()); }
__device__ float load(const float* first) { return first[lane_index()]; }
__device__ float lane_of(float value, int lane) { return __shfl_sync(kAllLanes, value, lane); }
__device__ float root(float value) { return sqrtf(value); }
__device__ float magnitude(float value) { return fabsf(value); }
__device__ unsigned bits(bool is_set) { return __ballot_sync(kAllLanes, is_set); }
__device__ int ones(unsigned word) { return __popc(word); }

__device__ float total(float value) {
  for (int half = kLanes / 2; half > 0; half /= 2) value += __shfl_xor_sync(kAllLanes, value, half);
  return value;
}

constexpr int kTeamWarps = kRoundGroups;
constexpr int kTeamThreads = kTeamWarps * kLanes;
__device__ int team_warp() { return threadIdx.x / kLanes; }
__device__ int team_thread() { return threadIdx.x; }
__device__ void sync_team() { __syncthreads(); }
__device__ void lower(std::uint32_t& shared, std::uint32_t value) { atomicMin(&shared, value); }

template <class Candidate>
__device__ Candidate best_in_team(const Candidate& own) {
  __shared__ Candidate all[kTeamWarps];
  __syncthreads();
  if (lane_index() == 0) all[team_warp()] = own;
  __syncthreads();
  int best = 0;
  for (int warp = 1; warp < kTeamWarps; ++warp) best = all[warp].beats(all[best]) ? warp : best;
  return all[best];
}

#include "neighbours/verification/verifier_inl.hpp"

/// The sum of the first `end` values.
__device__ int sum_before(const int* values, int end) {
  int sum = 0;
  for (int i = lane_index(); i < end; i += kLanes) sum += values[i];
  return __shfl_sync(kAllLanes, running_sum(sum), kLanes - 1);
}

__global__ void __launch_bounds__(kTeamThreads, 2) verify_pairs(const VerifiedBatch batch) {
  __shared__ Workspace workspace;
  const int start = sum_before(batch.counts, blockIdx.x);
  const PairInput pair{batch.matches + start, batch.counts[blockIdx.x],
                       batch.keypoints[blockIdx.x]};
  const Verification options = batch.options;
  const Verdict verdict = Verifier(pair, options, workspace).verdict();
  const auto is_inlier = [&](int i) {
    return verdict.geometry != TwoView::kNone && i < pair.count &&
           agrees(verdict, pair.at(i, 0), pair.at(i, 1));
  };
  int inliers = 0;
  for (int first = 0; first < pair.count; first += kTeamThreads)
    inliers += __syncthreads_count(is_inlier(first + team_thread()));
  if (inliers < options.min_inliers) inliers = 0;
  if (team_thread() == 0)
    batch.two_views[blockIdx.x] = inliers > 0 ? verdict.two_view(inliers) : TwoView{};

  __shared__ unsigned kept[kTeamWarps];
  for (int first = 0, before = 0; first < pair.count; first += kTeamThreads) {
    const int i = first + team_thread();
    const bool is_kept = inliers > 0 && is_inlier(i);
    const unsigned lanes = bits(is_kept);
    if (lane_index() == 0) kept[team_warp()] = lanes;
    __syncthreads();
    int rank = before + ones(lanes & ((1U << lane_index()) - 1));
    for (int warp = 0; warp < team_warp(); ++warp) rank += ones(kept[warp]);
    if (i < pair.count)
      batch.sorted[start + (is_kept ? rank : inliers + i - rank)] = pair.matches[i];
    before += __syncthreads_count(is_kept);
  }
}

}  // namespace team
}  // namespace

void verify(const VerifiedBatch& batch, Index pairs, const Stream& stream) {
  team::verify_pairs<<<pairs, team::kTeamThreads, 0, stream.get()>>>(batch);
  check_launch();
}

}  // namespace gpudist::cuda::matches
