#include "gpudist/cuda/overlap.hpp"

#include "core/stopwatch.hpp"
#include "kernels/overlap/engine.hpp"
#include "kernels/overlap/kernels.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda {
namespace {

using overlap::Catalogue;
using overlap::SetLayout;
using overlap::Task;

struct Kept {
  Buffer staged_points{Buffer::Place::pinned_host};
  Buffer staged_sets{Buffer::Place::pinned_host};
  Buffer sets;
  Buffer tasks;
  Buffer counter;
  unsigned* units_taken = nullptr;
  std::array<Buffer, 4> inputs;
  Buffer scratch;
  Buffer records;
  Buffer boxes;
  Buffer unit_sums;
  Buffer results{Buffer::Place::pinned_host};  ///< kernels write straight to it
};

/// Replaces each input's two arrays with `move(array, its length)`.
template <class Move>
Inputs with_arrays_moved(const Catalogue& catalogue, Move move) {
  Inputs inputs;
  std::ranges::copy(catalogue.inputs, inputs.begin());
  for (auto& [sets, shared_variance] : inputs) {
    if (sets.count == 0) continue;
    sets.points = move(sets.points, sets.count * sets.dimensions);
    if (sets.variances == nullptr) continue;
    sets.variances =
        move(sets.variances, sets.count * variance_columns(sets.spread, sets.dimensions));
  }
  return inputs;
}

std::string fault_wherever_it_lies(const PointSets& sets, Index row) {
  std::array<double, 3> point{};
  std::array<double, 9> variances{};
  const int columns = variance_columns(sets.spread, sets.dimensions);
  const Stream stream;
  stream.copy(point.data(), sets.points + row * sets.dimensions, sets.dimensions);
  if (sets.variances != nullptr)
    stream.copy(variances.data(), sets.variances + row * columns, columns);
  stream.wait();
  const double* given = sets.variances == nullptr ? nullptr : variances.data();
  return fault_of_point({sets.dimensions, 1, point.data(), given, sets.spread}, 0);
}

class GpuEngine {
 public:
  GpuEngine(Context::State& context, Catalogue& catalogue, const Options& options, Timings& timings)
      : context_(context), kept_(context.keep<Kept>()), catalogue_(catalogue), options_(options) {
    if (catalogue.points == 0) return;
    reserve_points();
    if (is_small_and_on_host()) {
      // The host summarises while the GPU sorts.
      arrange_from_host();
      catalogue.summarise_on_host(1);
      catalogue.plan_sorting();
      return;
    }
    const Inputs inputs = timed(timings.upload, [&] { return upload(); });
    summarise_on_device(inputs);
    catalogue.plan_sorting(fault_wherever_it_lies);
    context.stream.copy(points_.sets, catalogue.sets.data(), std::ssize(catalogue.sets));
    arrange(inputs, catalogue, points_, kept_.scratch, context.stream);
  }

  void evaluate(const overlap::Variant& variant, std::span<const Task> tasks,
                std::span<double> sums) {
    const Index units = tasks.back().first_unit + tasks.back().units;
    const Stream& stream = context_.stream;
    if (kept_.units_taken == nullptr) {
      kept_.units_taken = kept_.counter.reserve<unsigned>(1);
      stream.fill_bytes(kept_.units_taken, 0, 1);
    }
    const SumJob job{.points = points_,
                     .tasks = tasks.size() == 1
                                  ? nullptr
                                  : stream.on_device(tasks.data(), std::ssize(tasks), kept_.tasks),
                     .only_task = tasks[0],
                     .task_count = static_cast<int>(tasks.size()),
                     .units = static_cast<unsigned>(units),
                     .units_taken = kept_.units_taken,
                     .unit_sums = kept_.unit_sums.reserve<double>(units * variant.columns()),
                     .task_sums = kept_.results.reserve<double>(std::ssize(sums))};
    sum_tasks(variant, job, context_.device.multiprocessors, stream);
    context_.stream.wait();
    std::copy_n(job.task_sums, sums.size(), sums.begin());
    if (!options_.progress) return;
    double pairs = 0;
    for (const Task& task : tasks) {
      pairs += static_cast<double>(catalogue_.sets[task.a].count) * catalogue_.sets[task.b].count;
    }
    options_.progress(pairs);
  }

 private:
  /// Such a job is bound by launches and round trips, and takes a route with fewer.
  bool is_small_and_on_host() const {
    constexpr Index kMostHostPoints = 8192;
    const auto is_on_host = [](const overlap::PointReader& input) {
      const PointSets& sets = input.sets;
      return sets.count == 0 || (!is_on_device(sets.points) &&
                                 (sets.variances == nullptr || !is_on_device(sets.variances)));
    };
    return catalogue_.points <= kMostHostPoints &&
           std::ranges::max(catalogue_.sets, {}, &SetLayout::count).count <= kMostSmallSetPoints &&
           std::ranges::all_of(catalogue_.inputs, is_on_host);
  }

  void arrange_from_host() {
    // A call with nothing to sum, or a refused one, may have left its kernel reading the staging
    // memory.
    context_.stream.wait();
    const Index values = (3 + 9) * catalogue_.points;
    auto* pinned = kept_.staged_points.reserve<double>(values);
    auto* fetched = kept_.inputs[0].reserve<double>(values);
    const Inputs staged = with_arrays_moved(catalogue_, [&](const double* array, Index count) {
      return std::exchange(pinned, std::copy_n(array, count, pinned));
    });
    const Inputs inputs = with_arrays_moved(catalogue_, [&](const double* /*array*/, Index count) {
      return std::exchange(fetched, fetched + count);
    });
    const auto sets = static_cast<int>(catalogue_.sets.size());
    auto* layouts = kept_.staged_sets.reserve<SetLayout>(sets);
    std::ranges::copy(catalogue_.sets, layouts);
    arrange_small(staged, inputs, layouts, sets, points_, context_.stream);
  }

  Inputs upload() {
    auto* buffer = kept_.inputs.begin();
    const Inputs inputs = with_arrays_moved(catalogue_, [&](const double* values, Index count) {
      return context_.stream.on_device(values, count, *buffer++);
    });
    context_.stream.wait();
    return inputs;
  }

  void summarise_on_device(const Inputs& inputs) {
    constexpr Index kRangeRows = 2048;
    std::vector<RowRange> ranges;
    for (int index = 0; index < std::ssize(catalogue_.sets); ++index) {
      const SetLayout& set = catalogue_.sets[index];
      const Index end = set.first_row + set.count;
      for (Index first = set.first_row; first < end; first += kRangeRows) {
        ranges.push_back({index, set.input, first, std::min(first + kRangeRows, end)});
      }
    }
    const Index count = std::ssize(ranges);
    auto* summaries = kept_.results.reserve<overlap::Summary>(count);
    summarise_ranges(inputs, context_.stream.on_device(ranges.data(), count, kept_.scratch), count,
                     summaries, context_.stream);
    context_.stream.wait();
    for (Index i = 0; i < count; ++i) catalogue_.summaries[ranges[i].set].merge(summaries[i]);
  }

  void reserve_points() {
    points_.sets = kept_.sets.reserve<SetLayout>(std::ssize(catalogue_.sets));
    points_.dimensions = catalogue_.dimensions();
    points_.variances = catalogue_.variances;
    points_.records =
        kept_.records.reserve<double>(catalogue_.points * (points_.dimensions + points_.variances));
    Index total = 0;
    for (const int count : catalogue_.boxes) total += count;
    auto* boxes = kept_.boxes.reserve<overlap::Box>(total);
    for (int level = 0; level < overlap::kLevels; ++level) {
      points_.boxes.at(level) = boxes;
      boxes += catalogue_.boxes.at(level);
    }
  }

  Context::State& context_;
  Kept& kept_;
  Catalogue& catalogue_;
  const Options& options_;
  overlap::Arrangement points_;
};

}  // namespace

Timings with_overlap_engine(Context& context, Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use) {
  const Stopwatch stopwatch;
  const auto active = context.activate();
  Context::State& state = *active;
  Timings timings{.device = state.device.name, .kernel = "tiles"};
  GpuEngine gpu(state, catalogue, options, timings);
  const overlap::Engine engine{.shortest_run = 4,
                               .wanted_units = 65536,
                               .scratch_bytes = options.scratch_bytes,
                               .evaluate = std::bind_front(&GpuEngine::evaluate, &gpu)};
  use(catalogue, engine);
  timings.total = stopwatch.seconds();
  timings.compute = timings.total - timings.upload;
  return timings;
}

Timings solve(Context& context, const PosedOverlap& job, std::span<double> cost,
              std::span<double> gradient, const Options& options) {
  return with_overlap_engine(
      context, overlap::catalogue_of(job, std::ssize(cost), std::ssize(gradient)), options,
      [&](const auto&... engine) { overlap::run(job, engine..., cost, gradient); });
}

Timings solve(Context& context, const OverlapMatrix& job, std::span<double> cost,
              const Options& options) {
  return with_overlap_engine(context, overlap::catalogue_of(job, std::ssize(cost)), options,
                             [&](const auto&... engine) { overlap::run(job, engine..., cost); });
}

}  // namespace gpudist::cuda
