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
  uint4 biases[kStripRows / 4];  ///< with a strip's last step
};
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

  __device__ void load(Stage& stage, int steps) {
    constexpr int kStepPieces = kTileStepBytes / 16;
    if (strips_ == 0) return;
#pragma unroll
    for (int i = 0; i < kStripPieces; i += kThreads) {
      mma::start_copy(&stage.queries[i + threadIdx.x], queries_ + step_ * kStepPieces + i);
      mma::start_copy(&stage.rows[i + threadIdx.x], rows_ + step_ * kStepPieces + i);
    }
    if (++step_ < steps) return;
    if (threadIdx.x < kStripRows / 4) mma::start_copy(&stage.biases[threadIdx.x], biases_);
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

template <Code kCode>
__device__ __forceinline__ void multiply(const Stage& stage, StripSums (&sums)[2]) {
  uint2 queries[4];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    mma::load_rows(&stage.queries[(threadIdx.x / kWarpThreads * 2 + i) * kWarpThreads],
                   queries[2 * i], queries[2 * i + 1]);
  }
#pragma unroll
  for (int pair = 0; pair < kStripRows / 16; ++pair) {
    uint2 rows[2];
    mma::load_rows(&stage.rows[pair * kWarpThreads], rows[0], rows[1]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      int* four = &sums[i / 2][8 * pair + 4 * (i % 2)];
      const uint2 upper = queries[i / 2 * 2];
      const uint2 lower = queries[i / 2 * 2 + 1];
      if constexpr (kCode == Code::bits) mma::count_shared_bits(four, upper, lower, rows[i % 2]);
      if constexpr (kCode == Code::bytes) mma::multiply_bytes(four, upper, lower, rows[i % 2]);
      if constexpr (kCode == Code::halves) mma::multiply_halves(four, upper, lower, rows[i % 2]);
    }
  }
}

template <Code kCode, class Sink>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    scan(const __grid_constant__ typename Sink::Job job) {
  __shared__ Stage stages[kStages];
  __shared__ int counts[kBlockQueries];
  const int steps = job.train.steps;
  const int first = threadIdx.x / kWarpThreads * kWarpThreads;
  const int upper = first + quad_index();
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    Loader loader(job.query, job.train, share);
    __syncthreads();
    for (int stage = 0; stage < kStages - 1; ++stage) {
      loader.load(stages[stage], steps);
      mma::end_copies<kStages - 2>();
    }
    Sink sinks[] = {{job, share, upper, counts}, {job, share, upper + 16, counts}};
    const bool has_queries = first < share.queries;
    int last = kStages - 1;
    for (int strip = 0; strip < 2 * share.tiles; ++strip) {
      StripSums sums[2] = {};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        __syncthreads();
        loader.load(stages[last], steps);
        last = last + 1 < kStages ? last + 1 : 0;
        if (has_queries) multiply<kCode>(stages[last], sums);
        mma::end_copies<kStages - 2>();
      }
      if (!has_queries) continue;
      sinks[0].take(sums[0], reinterpret_cast<const int4*>(stages[last].biases), strip);
      sinks[1].take(sums[1], reinterpret_cast<const int4*>(stages[last].biases), strip);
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
