#include "neighbours/cpu/distances.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <vector>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "neighbours/cpu/descriptors.hpp"
#include "neighbours/cpu/ranked_search.hpp"
#include "neighbours/cpu/shortlist.hpp"
#include "neighbours/cpu/tile_engine.hpp"

namespace gpudist::cpu {
namespace {

/// Where a tile lies in its problem.
struct Tile {
  Index first_query = 0;
  Index queries = 0;
  Index first_row = 0;
  Index rows = 0;
};

/// Reduces every tile, on all threads, and calls `sink(engine, tile)` after each.
template <class T, class Problem, class Sink>
void for_each_tile(const Problem& problem, const Options& options, Sink sink) {
  // A task makes its own engine, which costs about as much as one tile.
  constexpr Index kMostTaskTiles = 128;
  const PreparedRows query = problem.query;
  const PreparedRows train = problem.train;
  const Index threads = std::clamp<Index>(
      options.scratch_bytes / TileEngine<T>::bytes(problem.plan), 1, options.threads);
  const Index strips = divide_up(query.rows, kTileQueries);
  const Index tiles = strips * divide_up(train.rows, kTileRows);
  const Index task_rows = kTileRows * std::min(divide_up(tiles, 4 * threads), kMostTaskTiles);
  std::mutex reporting;
  const auto run_task = [&](Index task) {
    TileEngine<T> engine(problem.plan, options.instruction_set);
    Tile tile{.first_query = task % strips * kTileQueries};
    tile.queries = std::min(kTileQueries, query.rows - tile.first_query);
    const Index first = task / strips * task_rows;
    const Index end = std::min(first + task_rows, train.rows);
    for (tile.first_row = first; tile.first_row < end; tile.first_row += kTileRows) {
      tile.rows = std::min(kTileRows, end - tile.first_row);
      engine.reduce(query.slice(tile.first_query, tile.queries),
                    train.slice(tile.first_row, tile.rows));
      sink(engine, tile);
    }
    const std::scoped_lock lock(reporting);
    if (options.progress) options.progress(static_cast<double>(tile.queries * (end - first)));
  };
  parallel_for(strips * divide_up(train.rows, task_rows), static_cast<int>(threads), run_task);
}

template <class T, class Out>
void store(const PairwiseBlock& problem, const Options& options) {
  for_each_tile<T>(problem, options, [&](TileEngine<T>& engine, const Tile& tile) {
    for (Index i = 0; i < tile.queries; ++i) {
      Out* row = static_cast<Out*>(problem.out.data) + (tile.first_query + i) * problem.out.stride;
      std::copy_n(engine.distances(i), tile.rows, row + tile.first_row);
    }
  });
}

/// Sums of terms that are not negative have a small relative error in any order and precision, so
/// a tile can screen the pairs and leave the few that may be neighbours to direct_distance().
bool is_screened(const metrics::Plan& plan) {
  return plan.plain && plan.plain->form != metrics::Form::product;
}

/// A tile's finite value above this cannot belong to a pair as near as `distance`.
template <class T>
T bound_for(const metrics::Plan& plan, double distance) {
  constexpr double kRounding = 1e-4;    // ten times float32's stated error
  constexpr double kUnderflow = 1e-14;  // the root of what subnormal terms can add up to
  if (!is_screened(plan)) return static_cast<T>(distance);
  return static_cast<T>(distance * (1 + kRounding) + plan.plain->scale * kUnderflow);
}

/// Offers a row of a tile to one query's list, which is a heap with the farthest on top.
template <class T>
void offer(const KnnBlock& problem, Index query, const Tile& tile, const T* values) {
  const std::span heap(problem.nearest.row(query), problem.nearest.columns);
  T bound = bound_for<T>(problem.plan, heap[0].distance);
  const auto is_too_far = [&](T value) {
    return static_cast<int>(value > bound) &
           static_cast<int>(value <= std::numeric_limits<T>::max());
  };
  // Without an early exit, this loop vectorises.
  int too_far = 0;
  for (Index j = 0; j < tile.rows; ++j) too_far += is_too_far(values[j]);
  if (too_far == tile.rows) return;

  for (Index j = 0; j < tile.rows; ++j) {
    if (is_too_far(values[j])) continue;
    const Index row = tile.first_row + j;
    Neighbour candidate{values[j], problem.first_train + row};
    if (is_screened(problem.plan)) {
      candidate.distance =
          direct_distance(problem.plan, problem.query.row(query), problem.train.row(row));
    }
    if (!is_nearer(candidate, heap[0])) continue;
    std::ranges::pop_heap(heap, kNearer);
    heap.back() = candidate;
    std::ranges::push_heap(heap, kNearer);
    bound = bound_for<T>(problem.plan, heap[0].distance);
  }
}

template <class T>
void keep_nearest(const KnnBlock& problem, const Options& options) {
  const auto for_each_list = [&](auto change) {
    parallel_for(problem.nearest.rows, options.threads, [&](Index query) {
      change(std::span(problem.nearest.row(query), problem.nearest.columns));
    });
  };
  // A list in falling order is a heap.
  for_each_list([](std::span<Neighbour> list) { std::ranges::reverse(list); });
  std::vector<std::mutex> strips(divide_up(problem.query.rows, kTileQueries));
  for_each_tile<T>(problem, options, [&](TileEngine<T>& engine, const Tile& tile) {
    const std::scoped_lock lock(strips[tile.first_query / kTileQueries]);
    for (Index i = 0; i < tile.queries; ++i) {
      offer(problem, tile.first_query + i, tile, engine.distances(i));
    }
  });
  for_each_list([](std::span<Neighbour> list) { std::ranges::sort_heap(list, kNearer); });
}

void compute(const PairwiseBlock& problem, const Options& options) {
  if (problem.plan.ratio)
    return store_bit_ratios(problem, Ranking::of(problem.plan).value(), options);
  if (problem.is_single()) return store<float, float>(problem, options);
  const bool is_narrowed = problem.out.type == ScalarType::float32;
  (is_narrowed ? store<double, float> : store<double, double>)(problem, options);
}

void compute(const KnnBlock& problem, const Options& options) {
  const auto& [plan, query, train, first_train, nearest, memo] = problem;
  const std::optional<Ranking> ranking = Ranking::of(plan);
  if (ranking && search_ranked({*ranking, query, train, first_train, nearest, memo}, options))
    return;
  const bool is_single =
      is_screened(plan) && plan.suits_float32 && plan.type == ScalarType::float32;
  (is_single ? keep_nearest<float> : keep_nearest<double>)(problem, options);
}

template <class Problem>
Timings run(const Problem& problem, const Options& options) {
  validate(problem);
  validate(options);
  const Stopwatch stopwatch;
  if (problem.query.rows > 0 && problem.train.rows > 0) compute(problem, options);
  Timings timings;
  describe(options, timings);
  timings.compute = timings.total = stopwatch.seconds();
  return timings;
}

/// In terms of a common form. What depends on one side only is next to free.
double term_cost(const metrics::Reduction& reduction) {
  using metrics::Op;
  if (reduction.form != metrics::Form::general) return 1;
  const LaneProgram program(reduction.term, 0, reduction.fold);
  double cost = 0;
  for (const LaneProgram::Step& step : program.steps(LaneProgram::kBoth)) {
    // clang-format off
    switch (step.op) {
      case Op::divide: case Op::sqrt: cost += 8; break;
      case Op::exp: case Op::log: cost += 20; break;
      case Op::sin: case Op::cos: case Op::asin: case Op::power: cost += 150; break;
      default: cost += 1;
    }
    // clang-format on
  }
  return cost;
}

double pair_cost(const metrics::Plan& plan) {
  double cost = 0;
  for (const metrics::Reduction& reduction : plan.reductions) {
    cost += term_cost(reduction) * static_cast<double>(reduction.columns.count);
  }
  return cost;
}

}  // namespace

Timings solve(const PairwiseBlock& problem, const Options& options) {
  return run(problem, options);
}

Timings solve(const KnnBlock& problem, const Options& options) { return run(problem, options); }

double estimated_rate(const metrics::Plan& plan, bool is_single, bool is_scanned) {
  if (is_scanned || plan.ratio)
    return estimated_rate(
        {plan.ratio ? Metric::hamming : Metric::l2, plan.type, plan.columns + 16});
  // float32 terms of a common form a second on one hardware thread, in the order of InstructionSet.
  constexpr std::array kTermsPerSecond{1.6e10, 1.6e10, 1.4e10, 1e9};
  const double terms = pair_cost(plan) + 32;  // with what storing or ranking a pair costs
  return kTermsPerSecond.at(static_cast<std::size_t>(best_instruction_set())) * usable_cpus() /
         (is_single && plan.suits_float32 ? terms : 2 * terms);
}

double estimated_float64_operations(const metrics::Plan& plan, bool is_knn, bool is_single) {
  // A GPU finds the neighbours of the other plain forms on its tensor cores.
  const bool is_spared = is_knn
                             ? plan.plain && plan.plain->form != metrics::Form::absolute_difference
                             : is_single && plan.suits_float32;
  return is_spared || plan.ratio ? 0 : 2 * pair_cost(plan);
}

}  // namespace gpudist::cpu
