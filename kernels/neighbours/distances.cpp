#include "kernels/neighbours/distances.hpp"

#include "core/stopwatch.hpp"
#include "kernels/neighbours/distances/shortlist.hpp"
#include "kernels/neighbours/distances/tiler.hpp"

namespace gpudist::cuda {
namespace {

using distances::Variant;

struct Marks {
  Event started, ended;
};

/// `load` readies the kernel. `work` queues the problem, and names the kernel.
template <class Problem, class Load, class Work>
Timings run(Context& context, const Problem& problem, const Options& options, Load load,
            Work work) {
  validate(problem);
  const auto active = context.activate();
  Context::State& state = *active;
  Timings timings{.device = state.device.name, .kernel = "none"};
  const double pairs =
      static_cast<double>(problem.query.rows) * static_cast<double>(problem.train.rows);
  if (pairs == 0) return timings;
  timed(timings.setup, [&] { load(state); });
  auto& [started, ended] = state.keep<Marks>();
  started.record(state.stream);
  timings.kernel = work(state);
  ended.record(state.stream);
  timings.compute = ended.seconds_since(started);
  if (options.progress) options.progress(pairs);
  return timings;
}

}  // namespace

Timings solve(Context& context, const PairwiseBlock& problem, const Options& options) {
  distances::TileKernel kernel;
  const auto load = [&](Context::State& state) {
    kernel = load_kernel(state, problem.plan,
                         problem.is_single() ? Variant::store_single : Variant::store_double);
  };
  return run(context, problem, options, load, [&](Context::State& state) {
    store_tiles(state, problem, kernel, options.scratch_bytes);
    return kernel.name;
  });
}

Timings solve(Context& context, const KnnBlock& problem, const Options& options) {
  std::optional<distances::TileKernel> kernel;
  const auto load = [&](Context::State& state) {
    if (!distances::suits_shortlist(problem.plan))
      kernel = load_kernel(state, problem.plan, Variant::nearest);
  };
  return run(context, problem, options, load, [&](Context::State& state) {
    if (!kernel) return name(distances::search_shortlists(state, problem, options));
    search_tiles(state, problem, *kernel, options.scratch_bytes);
    return kernel->name;
  });
}

}  // namespace gpudist::cuda
