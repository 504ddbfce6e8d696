// The scan for GPUs without 1-bit tensor cores. A thread searches one split for one query; the
// threads of a warp mostly share their split, so each training row is one broadcast load.

#include "kernels/neighbours/hamming/leaders.cuh"

namespace gpudist::cuda::hamming {
namespace {

constexpr int kThreads = 128;

/// Holds the query in registers, unless kSteps is 0, which serves any width.
template <int kSteps>
__global__ void __launch_bounds__(kThreads) scan(ScanJob job) {
  const Index worker = Index{blockIdx.x} * kThreads + threadIdx.x;
  const int query = static_cast<int>(worker % job.query.rows);
  const int split = static_cast<int>(worker / job.query.rows);
  if (split >= job.splits) return;

  const uint4* bits = job.query.row<uint4>(query);
  uint4 held[kSteps > 0 ? 2 * kSteps : 1];
  if constexpr (kSteps > 0) {
    for (int i = 0; i < 2 * kSteps; ++i) held[i] = bits[i];
    bits = held;
    job.train.steps = kSteps;
  }
  Leaders leaders;
  const int end = min((split + 1) * job.split_rows, job.train.rows);
#pragma unroll 4
  for (int row = split * job.split_rows; row < end; ++row) {
    const unsigned apart = distance(bits, job.train.row<uint4>(row), job.train.steps);
    if (apart < Leaders::rank_of(leaders.second)) leaders.offer(Leaders::key(apart, row));
  }
  job.leaders[Index{query} * job.splits + split] = leaders;
}

template <int kSteps>
ScanKernel describe() {
  const auto launch = [](const ScanJob& job, Buffer&, const Stream& stream) {
    const Index blocks = divide_up(Index{job.query.rows} * job.splits, kThreads);
    scan<kSteps><<<blocks, kThreads, 0, stream.get()>>>(job);
    check_launch();
  };
  const int blocks = resident_blocks(reinterpret_cast<const void*>(scan<kSteps>), kThreads);
  return {.worker_queries = 1,
          .workers_per_multiprocessor = blocks * kThreads,
          .row_multiple = kWindowRows,
          .overhead_rows = 16,
          .launch = launch};
}

}  // namespace

ScanKernel popcount_scan(int steps) {
  return steps == 1 ? describe<1>() : steps == 2 ? describe<2>() : describe<0>();
}

}  // namespace gpudist::cuda::hamming
