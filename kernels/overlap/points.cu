// Derivatives by points. A warp takes a point of a, and its lanes share the points of b.

#include "gpudist/cuda/overlap.hpp"
#include "kernels/device/warp.cuh"
#include "kernels/runtime/context_state.hpp"

#define GPUDIST_TERM_FUNCTION __device__ __forceinline__

namespace gpudist::cuda {
namespace {

constexpr int kWarps = 4;

using Real = double;
__device__ double constant(double value) { return value; }
__device__ double root(double value) { return sqrt(value); }
__device__ double exponential(double value) { return exp(value); }

#include "overlap/point_terms_inl.hpp"

template <int kDimensions, bool kFull>
__global__ void sum_points(const PointOverlaps job, double* rows) {
  using Terms = PointTerms<kDimensions, kFull>;
  const Index row = Index{blockIdx.x} * kWarps + threadIdx.x / kWarpThreads;
  if (row >= job.a.count) return;
  Terms terms{job.formula};
  for (int i = 0; i < kDimensions; ++i) terms.point[i] = job.a.points[row * kDimensions + i];
  for (int i = 0; i < Terms::kVariances; ++i)
    terms.point[kDimensions + i] = job.a.variances[row * Terms::kVariances + i];
  for (Index j = lane_index(); j < job.b.count; j += kWarpThreads)
    terms.add(job.b.points + j * kDimensions, job.b.variances + j * Terms::kVariances);
  for (int i = 0; i <= Terms::kValues; ++i) {
    double sum = terms.sums[i];
    for (int half = kWarpThreads / 2; half > 0; half /= 2)
      sum += __shfl_xor_sync(kAllLanes, sum, half);
    if (lane_index() == 0) rows[row * (1 + Terms::kValues) + i] = sum;
  }
}

}  // namespace

void enqueue(Context& context, const PointOverlaps& job, double* rows, void* stream) {
  validate(job);
  if (job.a.count == 0) return;
  const auto active = context.activate();
  const bool is_full = job.a.spread == Spread::full;
  const auto kernel = job.a.dimensions == 2
                          ? (is_full ? sum_points<2, true> : sum_points<2, false>)
                          : (is_full ? sum_points<3, true> : sum_points<3, false>);
  kernel<<<divide_up(job.a.count, kWarps), kWarps * kWarpThreads, 0,
           static_cast<cudaStream_t>(stream)>>>(job, rows);
  check_launch();
}

}  // namespace gpudist::cuda
