#pragma once

// The scan on mma.sync. A block's steps of queries and of one strip after another stream through
// shared memory, and each warp multiplies the strip by 32 queries. While some of a multiprocessor's
// blocks select, the others multiply.

#include "kernels/device/mma.cuh"
#include "kernels/neighbours/scan/sinks.cuh"

namespace gpudist::cuda::scan {
// The instructions differ between the files that include this.
namespace {

constexpr int kThreads = 128;
constexpr int kBlockQueries = kThreads;
constexpr int kResidentBlocks = 2;
constexpr int kStages = 5;
constexpr int kStripPieces = kStripRows * kStepBytes / 16;

struct Stage {
  uint4 queries[kStripPieces];
  uint4 rows[kStripPieces];
};

/// They come with a strip's last step, and outlast its stage.
constexpr int kBiasSlots = 8;
using Biases = uint4[kBiasSlots][kStripRows / 4];
static_assert(kBlockQueries == kStripRows);

/// Copies a share's steps, one after another.
class Loader {
 public:
  __device__ Loader(const PackedRows& query, const PackedRows& train, const Share& share)
      : queries_(reinterpret_cast<const uint4*>(query.piece(share.first_query, 0)) + threadIdx.x),
        rows_(reinterpret_cast<const uint4*>(train.step_of_tile(share.first_tile, 0)) +
              threadIdx.x),
        biases_(reinterpret_cast<const uint4*>(train.biases + share.first_tile * kTileRows) +
                threadIdx.x),
        strips_(2 * share.tiles) {}

  __device__ void load(Stage& stage, Biases& biases, int steps) {
    constexpr int kStepPieces = kTileStepBytes / 16;
    if (strips_ == 0) return;
#pragma unroll
    for (int i = 0; i < kStripPieces; i += kThreads) {
      mma::start_copy(&stage.queries[i + threadIdx.x], queries_ + step_ * kStepPieces + i);
      mma::start_copy(&stage.rows[i + threadIdx.x], rows_ + step_ * kStepPieces + i);
    }
    if (++step_ < steps) return;
    if (threadIdx.x < kStripRows / 4)
      mma::start_copy(&biases[strips_ % kBiasSlots][threadIdx.x], biases_);
    step_ = 0;
    biases_ += kStripRows / 4;
    rows_ += --strips_ % 2 == 1 ? kStripPieces : steps * kStepPieces - kStripPieces;
  }

 private:
  const uint4* queries_;
  const uint4* rows_;
  const uint4* biases_;
  int strips_;
  int step_ = 0;
};

/// One step of a warp's queries, and of half of the strip.
struct Fragments {
  static constexpr int kOctets = kStripRows / 16;
  uint2 queries[4];
  uint2 rows[kOctets];

  __device__ void load_queries(const Stage& stage) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      mma::load_rows(&stage.queries[(threadIdx.x / kWarpThreads * 2 + i) * kWarpThreads],
                     queries[2 * i], queries[2 * i + 1]);
    }
  }

  __device__ void load_rows(const Stage& stage, int half) {
#pragma unroll
    for (int i = 0; i < kOctets; i += 2)
      mma::load_rows(&stage.rows[(half * kOctets + i) / 2 * kWarpThreads], rows[i], rows[i + 1]);
  }

  template <Code kCode>
  __device__ __forceinline__ void multiply(StripSums (&sums)[2], int half) const {
#pragma unroll
    for (int i = 0; i < 2 * kOctets; ++i) {
      int* four = &sums[i % 2][4 * (half * kOctets + i / 2)];
      const uint2 upper = queries[i % 2 * 2];
      const uint2 lower = queries[i % 2 * 2 + 1];
      if constexpr (kCode == Code::bits) mma::count_shared_bits(four, upper, lower, rows[i / 2]);
      if constexpr (kCode == Code::bytes) mma::multiply_bytes(four, upper, lower, rows[i / 2]);
      if constexpr (kCode == Code::halves) mma::multiply_halves(four, upper, lower, rows[i / 2]);
    }
  }
};

template <Code kCode, class Sink>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    scan(const __grid_constant__ typename Sink::Job job) {
  __shared__ Stage stages[kStages];
  __shared__ Biases biases;
  __shared__ int counts[kBlockQueries];
  const int steps = job.train.steps;
  const int upper = threadIdx.x / kWarpThreads * kWarpThreads + quad_index();
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    Loader loader(job.query, job.train, share);
    __syncthreads();
    for (Stage& stage : stages) {
      loader.load(stage, biases, steps);
      mma::end_copies();
    }
    Sink sinks[] = {{job, share, upper, counts}, {job, share, upper + 16, counts}};
    mma::wait_for_copies<kStages - 1>();
    __syncthreads();
    // Each half of a step is loaded while the other is multiplied.
    Fragments early;
    early.load_queries(stages[0]);
    early.load_rows(stages[0], 0);
    for (int strip = 0, at = 0; strip < 2 * share.tiles; ++strip) {
      StripSums sums[2] = {};
#pragma unroll 2
      for (int step = 0; step < steps; ++step) {
        Fragments late = early;
        late.load_rows(stages[at], 1);
        early.multiply<kCode>(sums, 0);
        mma::wait_for_copies<kStages - 2>();
        __syncthreads();
        const int used = at;
        at = at + 1 < kStages ? at + 1 : 0;
        early.load_queries(stages[at]);
        early.load_rows(stages[at], 0);
        late.multiply<kCode>(sums, 1);
        loader.load(stages[used], biases, steps);
        mma::end_copies();
      }
      const StripBiases own(biases[(2 * share.tiles - strip) % kBiasSlots]);
      sinks[0].take(sums[0], own, strip);
      sinks[1].take(sums[1], own, strip);
    }
    sinks[0].finish(share, upper);
    sinks[1].finish(share, upper + 16);
  }
}

template <Code kCode, class Sink>
void launch(const typename Sink::Job& job, int blocks, const Stream& stream) {
  scan<kCode, Sink><<<blocks, kThreads, 0, stream.get()>>>(job);
  check_launch();
}

template <Code kCode>
ScanKernel warp_scan() {
  return {kBlockQueries,
          resident_blocks(reinterpret_cast<const void*>(scan<kCode, SieveSink<kCode>>), kThreads),
          launch<kCode, SieveSink<kCode>>, launch<kCode, GroupSink<kCode>>};
}

}  // namespace
}  // namespace gpudist::cuda::scan
