// The tile engine for the common metrics, which therefore need no NVRTC.

#include "kernels/neighbours/distances/tile_kernel.hpp"
#include "kernels/neighbours/distances/tiles.cuh"

namespace gpudist::cuda::distances {
namespace {

using metrics::Form;

static_assert(kRunColumns == metrics::kRunColumns);

/// A metrics::Plain, as a metric and its only term.
template <class Arithmetic, Form kForm, bool kWeighted>
struct PlainMetric {
  using Real = Arithmetic;
  static constexpr int kQueries = thread_tile(sizeof(Real)).queries;
  static constexpr int kRows = thread_tile(sizeof(Real)).rows;
  static constexpr int kReductions = 1;
  static constexpr bool kIsSum = true;
  static constexpr int kUnroll = 2;

  __device__ static Real add(Real total, Real x, Real y, Real w) {
    if (!kWeighted) w = 1;
    if (kForm == Form::product) return fma(w * x, y, total);
    if (kForm == Form::absolute_difference) return fma(w, fabs(x - y), total);
    return fma(w * (x - y), x - y, total);
  }

  __device__ static void reduce(Tile<PlainMetric>& tile) {
    tile.template fold<PlainMetric>(tile.sums[0], 0, tile.task.columns);
  }

  /// Never -0.
  __device__ static Real result(const Real* sums, const TileTask& task) {
    const bool root = kForm == Form::squared_difference && task.root;
    return fma(static_cast<Real>(task.scale), root ? sqrt(sums[0]) : sums[0], Real{0});
  }
};

template <class Metric, class Sink>
__global__ void __launch_bounds__(kTileThreads, 2)
    tiles(const __grid_constant__ TileTask task, const __grid_constant__ Sink sink) {
  run_tile<Metric>(task, sink);
}

template <class Real, Form kForm, bool kWeighted, class Sink = StoreSink>
TileKernel kernel() {
  return {reinterpret_cast<const void*>(tiles<PlainMetric<Real, kForm, kWeighted>, Sink>),
          thread_tile(sizeof(Real))};
}

/// Weights cost a product nothing, and an absolute difference a tenth of its speed in float32.
template <class Real>
TileKernel storing_kernel(const metrics::Plain& plain) {
  if (plain.form == Form::product) return kernel<Real, Form::product, true>();
  if (plain.form == Form::absolute_difference) {
    constexpr bool kIsDouble = sizeof(Real) == sizeof(double);
    return plain.weighted ? kernel<Real, Form::absolute_difference, true>()
                          : kernel<Real, Form::absolute_difference, kIsDouble>();
  }
  return plain.weighted ? kernel<Real, Form::squared_difference, true>()
                        : kernel<Real, Form::squared_difference, false>();
}

}  // namespace

std::optional<TileKernel> precompiled(const metrics::Plan& plan, Variant variant) {
  if (!plan.plain || (plan.plain->root && plan.plain->form != Form::squared_difference))
    return std::nullopt;
  if (variant == Variant::store_single) return storing_kernel<float>(*plan.plain);
  if (variant == Variant::store_double) return storing_kernel<double>(*plan.plain);
  // The other forms find their neighbours on the tensor cores.
  if (plan.plain->form != Form::absolute_difference) return std::nullopt;
  return kernel<double, Form::absolute_difference, true, NearestSink>();
}

}  // namespace gpudist::cuda::distances
