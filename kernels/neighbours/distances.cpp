#include "kernels/neighbours/distances.hpp"

#include "core/stopwatch.hpp"
#include "kernels/neighbours/distances/matrices.hpp"
#include "kernels/neighbours/distances/tiler.hpp"
#include "kernels/neighbours/nearest/searcher.hpp"

namespace gpudist::cuda {
namespace {

using distances::Variant;
using nearest::Prepared;

struct Marks {
  Event started, ended;
};

Prepared prepare(Context::State& state, const PairwiseBlock& problem, const Options& options) {
  if (problem.plan.ratio)
    return {"popcount", [&] { distances::store_bit_ratios(problem, state.stream); }};
  if (distances::suits_products(state.device, problem)) {
    distances::reserve_products(state, problem, options.scratch_bytes);
    return {"float64 mma",
            [&] { distances::store_products(state, problem, options.scratch_bytes); }};
  }
  const distances::TileKernel kernel = load_kernel(
      state, problem.plan, problem.is_single() ? Variant::store_single : Variant::store_double);
  return {kernel.name, [&, kernel] { store_tiles(state, problem, kernel, options.scratch_bytes); }};
}

Prepared prepare(Context::State& state, const KnnBlock& problem, const Options& options) {
  if (const std::optional<Ranking> ranking = Ranking::of(problem.plan)) {
    const RankedSearch search{*ranking,        problem.query, problem.train, problem.first_train,
                              problem.nearest, problem.memo};
    if (const std::optional<Prepared> tree = nearest::prepare_tree(state, search, options))
      return *tree;
    if (!ranking->is_absolute) return nearest::prepare_scan(state, search, options);
  }
  const distances::TileKernel kernel = load_kernel(state, problem.plan, Variant::nearest);
  return {kernel.name,
          [&, kernel] { search_tiles(state, problem, kernel, options.scratch_bytes); }};
}

template <class Problem>
Timings run(Context& context, const Problem& problem, const Options& options) {
  validate(problem);
  const auto active = context.activate();
  Context::State& state = *active;
  Timings timings{.device = state.device.name, .kernel = "none"};
  const double pairs =
      static_cast<double>(problem.query.rows) * static_cast<double>(problem.train.rows);
  if (pairs == 0) return timings;
  const Prepared prepared = timed(timings.setup, [&] { return prepare(state, problem, options); });
  timings.kernel = prepared.kernel;
  auto& [started, ended] = state.keep<Marks>();
  started.record(state.stream);
  prepared.run();
  ended.record(state.stream);
  timings.compute = ended.seconds_since(started);
  if (options.progress) options.progress(pairs);
  return timings;
}

}  // namespace

Timings solve(Context& context, const PairwiseBlock& problem, const Options& options) {
  return run(context, problem, options);
}

Timings solve(Context& context, const KnnBlock& problem, const Options& options) {
  return run(context, problem, options);
}

}  // namespace gpudist::cuda
