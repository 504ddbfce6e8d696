// The trials of a pose search. Votes are integers and sums have a fixed order, so results repeat.

#include <cub/block/block_reduce.cuh>
#include <cuda/functional>
#include <numbers>

#include "kernels/device/warp.cuh"
#include "kernels/fusion/search.hpp"
#include "kernels/overlap/math.cuh"

namespace gpudist::cuda {
namespace {

using registration::Batch;
using registration::Blob;
using registration::kMostVoters;
using registration::PackedPair;
using registration::Slope;
using registration::Trial;

constexpr int kVoteThreads = 256;
constexpr int kClimbWarps = 4;
/// A fusion has many blobs and few trials, so several warps share each. The pair alone decides
/// that, because it changes the order of the sums.
constexpr int kSharedBlobs = 384;
constexpr int kSharingWarps = 8;

/// A block holds one trial's grid of shifts, and fills it for one rotation after another. A thread
/// casts the votes of one blob of a with every fourth blob of b, and then reads some windows.
template <int kDimensions>
__global__ __launch_bounds__(kVoteThreads) void vote(Batch batch, Trial* trials) {
  using Grid = registration::Ballot<kDimensions>;
  using Reduce = cub::BlockReduce<std::uint64_t, kVoteThreads>;
  constexpr int kOverhang = Grid::corner(Grid::kCorners - 1);
  __shared__ std::uint32_t cells[Grid::kCells + kOverhang];
  __shared__ uint2 b_voters[kMostVoters];  // the cell and the votes
  __shared__ typename Reduce::TempStorage reducing;

  const PackedPair pair = batch.pairs[blockIdx.x / batch.trials];
  const int rotation_count = batch.rotations_per_trial();
  const auto* rotations = batch.rotations.data() + blockIdx.x % batch.trials * rotation_count;
  const int voter = threadIdx.x % kMostVoters;
  const Blob a = voter < pair.a_count ? batch.blobs[pair.first_a + voter] : Blob{};
  const Blob b = voter < pair.b_count ? batch.blobs[pair.first_b + voter] : Blob{};
  const std::uint32_t a_cell = Grid::cell_of(a.at, 1 / pair.cell);

  std::uint64_t best = 0;  // the key, then the rotation counted from the last
  for (int turn = 0; turn < rotation_count; ++turn) {
    for (int cell = threadIdx.x; cell < Grid::kCells; cell += kVoteThreads) cells[cell] = 0;
    if (threadIdx.x < kMostVoters) {
      const float per_cell = pair.b_scale / pair.cell;
      b_voters[voter] = {Grid::cell_of(rotations[turn].turned(b.at), per_cell), b.votes};
    }
    __syncthreads();
    if (a.votes != 0) {
      for (int j = threadIdx.x / kMostVoters; j < pair.b_count; j += kVoteThreads / kMostVoters) {
        const uint2 other = b_voters[j];
        atomicAdd(&cells[(a_cell - other.x) % Grid::kCells], a.votes * other.y);
      }
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < kOverhang; cell += kVoteThreads) {
      cells[Grid::kCells + cell] = cells[cell];
    }
    __syncthreads();
    std::uint32_t key = 0;
#pragma unroll 4
    for (int cell = threadIdx.x; cell < Grid::kCells; cell += kVoteThreads) {
      std::uint32_t votes = 0;
#pragma unroll
      for (int i = 0; i < Grid::kCorners; ++i) votes += cells[cell + Grid::corner(i)];
      key = max(key, Grid::key(votes, cell));
    }
    best = std::max(best, std::uint64_t{key} << 32 | (rotation_count - 1 - turn));
    __syncthreads();
  }
  best = Reduce(reducing).Reduce(best, ::cuda::maximum<>());
  if (threadIdx.x != 0) return;
  trials[blockIdx.x].motion = {
      rotations[rotation_count - 1 - static_cast<std::uint32_t>(best)].quaternion,
      Grid::shift_of(static_cast<std::uint32_t>(best >> 32), pair.cell)};
}

/// Gives every lane the same bits.
__device__ void sum_over_warp(float& value) {
  for (int step = kWarpThreads / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, step);
  }
}

/// Gives every thread of the block the same bits.
__device__ Slope<float> sum_over_warps(const Slope<float>& own) {
  __shared__ std::array<float, 7> parts[kSharingWarps];
  __syncthreads();
  if (lane_index() == 0) {
    parts[threadIdx.x / kWarpThreads] = {own.cost,      own.force[0],  own.force[1], own.force[2],
                                         own.torque[0], own.torque[1], own.torque[2]};
  }
  __syncthreads();
  Slope<float> sum;
  for (const std::array<float, 7>& part : parts) {
    sum.cost += part[0];
    for (int i = 0; i < 3; ++i) sum.force[i] += part[1 + i];
    for (int i = 0; i < 3; ++i) sum.torque[i] += part[4 + i];
  }
  return sum;
}

/// A lane moves two blobs of b at a time, and sums the pull of its warp's share of a's on them.
template <int kDimensions, int kWarps>
__device__ Slope<float> evaluate(const Blob* blobs, const PackedPair& pair,
                                 const BasicMotion<float>& motion, float blur) {
  using Fast = Math<float, 1>;
  using Vector = std::array<float, 3>;
  struct Mover {
    Vector arm, at, force;
    float variance, mass, score;
  };
  // In these units of variance, the exponent is the squared distance over the variance, in bits.
  const float unit = 2 * std::numbers::ln2_v<float>;
  const float typical = unit * (pair.variance + blur);
  const float weight = kDimensions == 2 ? typical : typical * sqrtf(typical);
  const float scale = pair.b_scale;

  Slope<float> slope;
  for (int first = lane_index(); first < pair.b_count; first += 2 * kWarpThreads) {
    std::array<Mover, 2> movers{};
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      const int index = first + k * kWarpThreads;
      const Blob blob = blobs[pair.first_b + min(index, pair.b_count - 1)];
      Mover& mover = movers[k];
      mover.arm = motion.turned({blob.at[0] * scale, blob.at[1] * scale, blob.at[2] * scale});
      for (int i = 0; i < 3; ++i) mover.at[i] = mover.arm[i] + motion.shift[i];
      mover.variance = unit * (blob.variance * scale * scale + blur);
      mover.mass = index < pair.b_count ? blob.mass * weight : 0;
    }
#pragma unroll 4
    for (int index = threadIdx.x / kWarpThreads % kWarps; index < pair.a_count; index += kWarps) {
      const Blob blob = blobs[pair.first_a + index];
#pragma unroll
      for (Mover& mover : movers) {
        Vector apart{};
        float squared = 0;
        for (int i = 0; i < kDimensions; ++i) {
          apart[i] = blob.at[i] - mover.at[i];
          squared += apart[i] * apart[i];
        }
        const float variance = unit * blob.variance + mover.variance;
        const float root = kDimensions == 2 ? 1 : Fast::reciprocal_root(variance);
        const float inverse = kDimensions == 2 ? Fast::reciprocal(variance) : root * root;
        const float term = Fast::add_term(-0.F, squared, inverse, blob.mass * inverse * root);
        mover.score += term;
        for (int i = 0; i < kDimensions; ++i) mover.force[i] += term * inverse * apart[i];
      }
    }
#pragma unroll
    for (Mover& mover : movers) {
      for (float& part : mover.force) part *= mover.mass * unit;
      slope.add(mover.mass * mover.score, mover.force, mover.arm);
    }
  }
  sum_over_warp(slope.cost);
  for (int i = 0; i < kDimensions; ++i) sum_over_warp(slope.force[i]);
  for (int i = kDimensions == 2 ? 2 : 0; i < 3; ++i) sum_over_warp(slope.torque[i]);
  return kWarps > 1 ? sum_over_warps(slope) : slope;
}

/// `kWarps` warps climb one trial, and each of their lanes takes the same steps.
template <int kDimensions, int kWarps>
__global__ __launch_bounds__(std::max(kWarps, kClimbWarps) *
                             kWarpThreads) void climb(Batch batch, Trial* trials) {
  const std::size_t index =
      kWarps > 1 ? blockIdx.x : std::size_t{blockIdx.x} * kClimbWarps + threadIdx.x / kWarpThreads;
  if (index >= batch.pairs.size() * batch.trials) return;
  const PackedPair pair = batch.pairs[index / batch.trials];
  if ((pair.a_count >= kSharedBlobs) != (kWarps > 1)) return;
  Trial trial{trials[index].motion};
  registration::climb<kDimensions>(
      batch, pair, trial, [&](const BasicMotion<float>& motion, float blur) {
        return evaluate<kDimensions, kWarps>(batch.blobs.data(), pair, motion, blur);
      });
  __syncwarp();
  if (threadIdx.x % (kWarps * kWarpThreads) == 0) trials[index] = trial;
}

template <int kDimensions>
void launch(const Batch& batch, Trial* trials, const Stream& stream) {
  const Index count = std::ssize(batch.pairs) * batch.trials;
  if (!batch.rotations.empty()) {
    vote<kDimensions><<<count, kVoteThreads, 0, stream.get()>>>(batch, trials);
    check_launch();
  }
  climb<kDimensions, 1>
      <<<divide_up(count, kClimbWarps), kClimbWarps * kWarpThreads, 0, stream.get()>>>(batch,
                                                                                       trials);
  check_launch();
  static_assert(kMostVoters < kSharedBlobs);
  if (!batch.rotations.empty()) return;
  climb<kDimensions, kSharingWarps>
      <<<count, kSharingWarps * kWarpThreads, 0, stream.get()>>>(batch, trials);
  check_launch();
}

}  // namespace

void search(const Batch& batch, Trial* trials, const Stream& stream) {
  (batch.dimensions == 2 ? launch<2> : launch<3>)(batch, trials, stream);
}

}  // namespace gpudist::cuda
