// The scan of narrow rows on Hopper's tensor cores. Selecting takes as long as multiplying here,
// and mostly waits for its own instructions. So four warpgroups share the multiprocessor, which
// leaves each the registers for one strip.

#include "kernels/neighbours/scan/pipeline.cuh"

namespace gpudist::cuda::scan {
namespace {

constexpr int kConsumers = 4;
constexpr int kThreads = (kConsumers + 1) * wgmma::kGroupThreads;
constexpr int kBlockQueries = kConsumers * wgmma::kTileQueries;
constexpr int kStripStepBytes = kStripRows * kStepBytes;
constexpr int kMostSlots = 8;
/// A warp reads a strip's biases after releasing its slot, but before releasing the next. With more
/// buffers than slots, they need no barrier of their own.
constexpr int kBiasSlots = 2 * kMostSlots;
static_assert(kBlockQueries == kTileRows);

struct alignas(128) Shared {
  int4 biases[kBiasSlots][kStripRows / 4];
  Ring<kMostSlots> strips;
  Ring<2> shares;  ///< only its emptying counts
  int counts[kBlockQueries];
};

/// Of the shared memory that follows Shared: the slots, and then the queries.
struct Layout {
  int steps;
  int slots;
  int held_shares;  ///< with two, the next share's queries arrive while this one's are in use

  static Layout of(int steps) {
    const int room = (kSharedBytes - sizeof(Shared)) / (steps * kStripStepBytes);
    const int shares = room >= 8 ? 2 : 1;
    return {steps, std::min(room - 2 * shares, kMostSlots), shares};
  }

  __device__ unsigned rows_at(int slot) const {
    return sizeof(Shared) + slot * steps * kStripStepBytes;
  }
  __device__ unsigned queries_at(int share_slot) const { return rows_at(slots + 2 * share_slot); }
};

template <class Job>
__device__ void produce(const Job& job, const Layout& layout, Shared& shared) {
  auto* memory = reinterpret_cast<std::uint8_t*>(&shared);
  Cursor strip_at, share_at;
  unsigned strips = 0;
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    shared.shares.emptied[share_at.slot].wait(share_at.lap ^ 1);
    for (int strip = 0; strip < 2 * share.tiles; ++strip, strip_at.advance(layout.slots)) {
      const Index first = share.first_tile * kTileRows + strip * kStripRows;
      const std::uint8_t* rows = job.train.piece(first, 0);
      const int query_bytes = strip == 0 ? layout.steps * kTileStepBytes : 0;
      Barrier& filled = shared.strips.filled[strip_at.slot];
      shared.strips.emptied[strip_at.slot].wait(strip_at.lap ^ 1);
      filled.expect(query_bytes + layout.steps * kStripStepBytes + sizeof(shared.biases[0]));
      if (strip == 0) {
        filled.copy(memory + layout.queries_at(share_at.slot),
                    job.query.piece(share.first_query, 0), query_bytes);
      }
#pragma unroll 1
      for (int step = 0; step < layout.steps; ++step) {
        filled.copy(memory + layout.rows_at(strip_at.slot) + step * kStripStepBytes,
                    rows + step * kTileStepBytes, kStripStepBytes);
      }
      filled.copy(shared.biases[strips++ % kBiasSlots], job.train.biases + first,
                  sizeof(shared.biases[0]));
    }
    share_at.advance(layout.held_shares);
  }
}

/// With a branch inside a batch, ptxas would wait for each product, so every depth has its own
/// code.
template <Code kCode, class Sink, int kSteps>
__device__ __forceinline__ void consume(const typename Sink::Job& job, const Layout& layout,
                                        Shared& shared, int group) {
  const unsigned memory = shared_address(&shared);
  const int upper = group * wgmma::kTileQueries + wgmma::query_in_tile(0);
  Cursor strip_at, share_at;
  unsigned strips = 0;
  StripSums sums = {};
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    const int count = uniform(2 * share.tiles);
    // A warpgroup without queries only keeps the rings turning.
    if (uniform(share.queries) <= group * wgmma::kTileQueries) {
      for (int strip = 0; strip < count; ++strip, ++strips, strip_at.advance(layout.slots)) {
        shared.strips.filled[strip_at.slot].wait(strip_at.lap);
        shared.strips.release(strip_at.slot);
      }
    } else {
      const unsigned queries =
          (memory + layout.queries_at(share_at.slot) + group * kGroupStepBytes) / 16;
      Sink sink(job, share, upper, shared.counts);
#pragma unroll 1
      for (int strip = 0; strip < count; ++strip, ++strips, strip_at.advance(layout.slots)) {
        const unsigned rows =
            (memory + sizeof(Shared)) / 16 + strip_at.slot * (kSteps * kStripStepBytes / 16);
        shared.strips.filled[strip_at.slot].wait(strip_at.lap);
        wgmma::start_batch();
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          wgmma::start_product<kOperands<kCode>>(sums, queries + step * (kTileStepBytes / 16),
                                                 rows + step * (kStripStepBytes / 16), step > 0);
        }
        wgmma::complete_batch(sums);
        shared.strips.release(strip_at.slot);
        sink.take(sums, StripBiases(shared.biases[strips % kBiasSlots]), strip);
      }
      sink.finish(job.share(index), upper);
    }
    shared.shares.release(share_at.slot);
    share_at.advance(layout.held_shares);
  }
}

template <Code kCode, class Sink, int kSteps = 1>
__device__ __forceinline__ void consume_any(const typename Sink::Job& job, const Layout& layout,
                                            Shared& shared, int group) {
  if constexpr (kSteps < kMostNarrowSteps) {
    if (layout.steps > kSteps)
      return consume_any<kCode, Sink, kSteps + 1>(job, layout, shared, group);
  }
  consume<kCode, Sink, kSteps>(job, layout, shared, group);
}

template <Code kCode, class Sink>
__global__ void __launch_bounds__(kThreads, 1)
    scan_narrow(const __grid_constant__ typename Sink::Job job,
                const __grid_constant__ Layout layout) {
  extern __shared__ __align__(128) unsigned char shared_memory[];
  auto& shared = *reinterpret_cast<Shared*>(shared_memory);
  if (threadIdx.x == 0) {
    shared.strips.init(kConsumers);
    shared.shares.init(kConsumers);
    Barrier::publish();
  }
  __syncthreads();
  const int group = uniform(threadIdx.x / wgmma::kGroupThreads);
  if (group == kConsumers) {
    wgmma::give_up_registers<32>();
    if (threadIdx.x % wgmma::kGroupThreads == 0) produce(job, layout, shared);
  } else {
    wgmma::take_registers<112>();
    consume_any<kCode, Sink>(job, layout, shared, group);
  }
}

template <Code kCode, class Sink>
void launch(const typename Sink::Job& job, int blocks, const Stream& stream) {
  launch_pipeline(scan_narrow<kCode, Sink>, kConsumers, job, blocks, stream);
}

template <Code kCode>
constexpr ScanKernel kKernel{kBlockQueries, 1, launch<kCode, SieveSink<kCode>>,
                             launch<kCode, GroupSink<kCode>>};

}  // namespace

ScanKernel narrow_wgmma_scan(Code code) {
  if (code == Code::bits) return kKernel<Code::bits>;
  return code == Code::bytes ? kKernel<Code::bytes> : kKernel<Code::halves>;
}

}  // namespace gpudist::cuda::scan
