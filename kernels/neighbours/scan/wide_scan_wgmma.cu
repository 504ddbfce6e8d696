// The scan of wide rows on Hopper's tensor cores. Two warpgroups take a tile at a time, and while
// one selects, the other multiplies. The queries' steps stay in shared memory as far as they fit,
// and stream with the rows from there on.

#include "kernels/neighbours/scan/pipeline.cuh"

namespace gpudist::cuda::scan {
namespace {

constexpr int kConsumers = 2;
constexpr int kThreads = (kConsumers + 1) * wgmma::kGroupThreads;
constexpr int kBlockQueries = kConsumers * wgmma::kTileQueries;
constexpr int kQueryStepBytes = kConsumers * kGroupStepBytes;

/// With fewer, a warpgroup's waiting and counting would take longer than its products.
constexpr int kSlotSteps = 2;
constexpr int kSlotRowBytes = kSlotSteps * kTileStepBytes;
constexpr int kMostSlots = 12;
constexpr int kBiasSlots = 8;

struct alignas(128) Shared {
  int4 biases[kBiasSlots][kTileRows / 4];
  Ring<kMostSlots> steps;
  Ring<kBiasSlots> tiles;
  Ring<2> shares;  ///< only its emptying counts
  int counts[kBlockQueries];
};

/// Of the shared memory that follows Shared: the slots, and then the held queries.
struct Layout {
  int slots;
  int slot_bytes;
  int held_steps;
  int held_shares;  ///< with two, the next share's queries arrive while this one's are in use
  int lead = slots / 2 * kSlotSteps;

  static Layout of(int steps) {
    constexpr int kRoom = kSharedBytes - sizeof(Shared);
    constexpr int kFewestSlots = 4;
    const auto slots_beside = [&](int shares) {
      return static_cast<int>((kRoom - Index{shares} * steps * kQueryStepBytes) / kSlotRowBytes);
    };
    for (const int shares : {2, 1}) {
      if (slots_beside(shares) >= kFewestSlots * shares)
        return {std::min(slots_beside(shares), kMostSlots), kSlotRowBytes, steps, shares};
    }
    constexpr int kSlotBytes = kSlotRowBytes + kSlotSteps * kQueryStepBytes;
    constexpr int kHeld = (kRoom - (kFewestSlots + 1) * kSlotBytes) / kQueryStepBytes;
    return {kFewestSlots + 1, kSlotBytes, kHeld / kSlotSteps * kSlotSteps, 1};
  }

  __device__ unsigned rows_at(int slot) const { return sizeof(Shared) + slot * slot_bytes; }

  /// Of a slot's first step.
  __device__ unsigned queries_at(int share_slot, int step, int slot) const {
    if (step >= held_steps) return rows_at(slot) + kSlotRowBytes;
    return rows_at(slots) + (share_slot * held_steps + step) * kQueryStepBytes;
  }
};

template <class Job>
__device__ void produce(const Job& job, const Layout& layout, Shared& shared) {
  auto* memory = reinterpret_cast<std::uint8_t*>(&shared);
  Cursor step_at, tile_at, share_at;
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    const std::uint8_t* queries = job.query.piece(share.first_query, 0);
    const std::uint8_t* rows = job.train.step_of_tile(share.first_tile, 0);
    const int* biases = job.train.biases + share.first_tile * kTileRows;
    shared.shares.emptied[share_at.slot].wait(share_at.lap ^ 1);
    for (int tile = 0; tile < share.tiles; ++tile, biases += kTileRows) {
      shared.tiles.emptied[tile_at.slot].wait(tile_at.lap ^ 1);
      shared.tiles.filled[tile_at.slot].expect(sizeof(shared.biases[0]));
      shared.tiles.filled[tile_at.slot].copy(shared.biases[tile_at.slot], biases,
                                             sizeof(shared.biases[0]));
      tile_at.advance(kBiasSlots);
      for (int step = 0; step < job.train.steps; step += kSlotSteps) {
        const int steps = min(kSlotSteps, job.train.steps - step);
        const int query_steps = tile == 0 || step >= layout.held_steps ? steps : 0;
        Barrier& filled = shared.steps.filled[step_at.slot];
        shared.steps.emptied[step_at.slot].wait(step_at.lap ^ 1);
        filled.expect(steps * kTileStepBytes + query_steps * kQueryStepBytes);
        filled.copy(memory + layout.rows_at(step_at.slot), rows, steps * kTileStepBytes);
        for (int i = 0; i < query_steps; ++i) {
          filled.copy(
              memory + layout.queries_at(share_at.slot, step, step_at.slot) + i * kQueryStepBytes,
              queries + Index{step + i} * kTileStepBytes, kQueryStepBytes);
        }
        rows += steps * kTileStepBytes;
        step_at.advance(layout.slots);
      }
    }
    share_at.advance(layout.held_shares);
  }
}

template <Code kCode, class Sink>
__device__ __forceinline__ void consume(const typename Sink::Job& job, const Layout& layout,
                                        Shared& shared, int group) {
  const unsigned memory = shared_address(&shared);
  const int upper = group * wgmma::kTileQueries + wgmma::query_in_tile(0);
  Cursor step_at, tile_at, share_at;
  wgmma::WideSums sums = {};
  // Left alone, the warpgroups would fall into step, and select at the same time. So each starts a
  // tile only once the other is this far into its own.
  const int lead = min(job.train.steps - 1, layout.lead) / kSlotSteps * kSlotSteps;
  if (group == 1) wgmma::pass_turn(0);
  for (int index = blockIdx.x; index < job.shares(); index += gridDim.x) {
    const Share share = job.share(index);
    const int tiles = uniform(share.tiles);
    const bool is_alone = uniform(share.queries) <= wgmma::kTileQueries;
    // A warpgroup without queries only keeps the rings turning.
    if (group == 1 && is_alone) {
      for (int tile = 0; tile < tiles; ++tile) {
        shared.tiles.filled[tile_at.slot].wait(tile_at.lap);
        shared.tiles.release(tile_at.slot);
        tile_at.advance(kBiasSlots);
        for (int step = 0; step < job.train.steps;
             step += kSlotSteps, step_at.advance(layout.slots)) {
          shared.steps.filled[step_at.slot].wait(step_at.lap);
          shared.steps.release(step_at.slot);
        }
      }
    } else {
      Sink sink(job, share, upper, shared.counts);
      for (int tile = 0; tile < tiles; ++tile) {
        // Loads from shared memory are slow beside the tensor cores', so these start first.
        shared.tiles.filled[tile_at.slot].wait(tile_at.lap);
        const StripBiases early(shared.biases[tile_at.slot]);
        const StripBiases late(shared.biases[tile_at.slot] + kStripRows / 4);
        int in_use = 0;
        if (!is_alone) wgmma::wait_for_turn(group);
#pragma unroll 1
        for (int step = 0; step < job.train.steps; step += kSlotSteps) {
          const unsigned queries = (memory + layout.queries_at(share_at.slot, step, step_at.slot) +
                                    group * kGroupStepBytes) /
                                   16;
          const unsigned rows = (memory + layout.rows_at(step_at.slot)) / 16;
          shared.steps.filled[step_at.slot].wait(step_at.lap);
          // With a branch inside a batch, ptxas would wait for all of it.
          if (step + 1 < job.train.steps) {
            wgmma::start_batch();
            wgmma::start_product<kOperands<kCode>>(sums, queries, rows, step > 0);
            wgmma::start_product<kOperands<kCode>>(sums, queries + kQueryStepBytes / 16,
                                                   rows + kTileStepBytes / 16, true);
            wgmma::end_batch();
          } else {
            wgmma::start_batch();
            wgmma::start_product<kOperands<kCode>>(sums, queries, rows, step > 0);
            wgmma::end_batch();
          }
          if (step == lead && !is_alone) wgmma::pass_turn(1 - group);
          if (step > 0) shared.steps.release(in_use);
          in_use = step_at.slot;
          step_at.advance(layout.slots);
        }
        wgmma::wait_for(sums);
        shared.steps.release(in_use);
        shared.tiles.release(tile_at.slot);
        tile_at.advance(kBiasSlots);
        sink.take(sums[0], early, 2 * tile);
        sink.take(sums[1], late, 2 * tile + 1);
      }
      sink.finish(job.share(index), upper);
    }
    shared.shares.release(share_at.slot);
    share_at.advance(layout.held_shares);
  }
}

template <Code kCode, class Sink>
__global__ void __launch_bounds__(kThreads, 1)
    scan(const __grid_constant__ typename Sink::Job job, const __grid_constant__ Layout layout) {
  extern __shared__ __align__(128) unsigned char shared_memory[];
  auto& shared = *reinterpret_cast<Shared*>(shared_memory);
  if (threadIdx.x == 0) {
    shared.steps.init(kConsumers);
    shared.tiles.init(kConsumers);
    shared.shares.init(kConsumers);
    Barrier::publish();
  }
  __syncthreads();
  const int group = uniform(threadIdx.x / wgmma::kGroupThreads);
  if (group == kConsumers) {
    wgmma::give_up_registers<40>();
    if (threadIdx.x % wgmma::kGroupThreads == 0) produce(job, layout, shared);
  } else {
    wgmma::take_registers<232>();
    consume<kCode, Sink>(job, layout, shared, group);
  }
}

template <Code kCode, class Sink>
void launch(const typename Sink::Job& job, int blocks, const Stream& stream) {
  launch_pipeline(scan<kCode, Sink>, kConsumers, job, blocks, stream);
}

template <Code kCode>
constexpr ScanKernel kKernel{kBlockQueries, 1, launch<kCode, SieveSink<kCode>>,
                             launch<kCode, GroupSink<kCode>>};

}  // namespace

ScanKernel wide_wgmma_scan(Code code) {
  if (code == Code::bits) return kKernel<Code::bits>;
  return code == Code::bytes ? kKernel<Code::bytes> : kKernel<Code::halves>;
}

}  // namespace gpudist::cuda::scan
