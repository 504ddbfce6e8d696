#include "gpudist/cuda/overlap.hpp"

#include "gpudist/cuda/context_state.hpp"
#include "gpudist/cuda/overlap/kernels.hpp"
#include "gpudist/cuda/parcel.hpp"
#include "gpudist/problems/overlap/driver.hpp"

namespace gpudist::cuda {
namespace {

using overlap::Catalogue;
using overlap::SetLayout;
using overlap::Task;

// Up to here, summarising host points on the host beats a round trip to the GPU.
constexpr Index kMostParcelPoints = 16384;

struct Kept {
  Parcel sets;
  Parcel tasks;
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
    bool fits_parcel = catalogue.points <= kMostParcelPoints;
    Index parcel_bytes = std::ssize(catalogue.sets) * kBytesOf<SetLayout>;
    with_arrays_moved(catalogue, [&](const double* values, Index count) {
      fits_parcel = fits_parcel && !is_on_device(values);
      parcel_bytes += count * kBytesOf<double>;
      return values;
    });

    Inputs inputs;
    if (fits_parcel) {
      catalogue.summarise_on_host(1);
      kept_.sets.start(parcel_bytes);
      inputs = with_arrays_moved(catalogue, [&](const double* values, Index count) {
        return kept_.sets.add(values, count);
      });
    } else {
      inputs = timed(timings.upload, [&] { return upload(); });
      summarise_on_device(inputs);
      kept_.sets.start(std::ssize(catalogue.sets) * kBytesOf<SetLayout>);
    }
    catalogue.plan_sorting(fault_wherever_it_lies);
    points_.sets = kept_.sets.add(catalogue.sets.data(), std::ssize(catalogue.sets));
    kept_.sets.send(context.stream);
    reserve_points();
    arrange(inputs, catalogue, points_, kept_.scratch, context.stream);
  }

  void evaluate(const overlap::Variant& variant, std::span<const Task> tasks,
                std::span<double> sums) {
    const Index units = tasks.back().first_unit + tasks.back().units;
    const unsigned none_taken = 0;
    kept_.tasks.start(std::ssize(tasks) * kBytesOf<Task>);
    const SumJob job{.points = points_,
                     .tasks = kept_.tasks.add(tasks.data(), std::ssize(tasks)),
                     .task_count = static_cast<int>(tasks.size()),
                     .units = static_cast<unsigned>(units),
                     .units_taken = kept_.tasks.add(&none_taken, 1),
                     .unit_sums = kept_.unit_sums.reserve<double>(units * variant.columns()),
                     .task_sums = kept_.results.reserve<double>(std::ssize(sums))};
    kept_.tasks.send(context_.stream);
    sum_tasks(variant, job, context_.device.multiprocessors, context_.stream);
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

template <class Job, class... Results>
Timings solve_on_gpu(Context& context, const Job& job, Catalogue catalogue, const Options& options,
                     Results... results) {
  const Stopwatch stopwatch;
  Context::State& state = context.activate();
  Timings timings{.device = state.device.name, .kernel = "tiles"};
  GpuEngine gpu(state, catalogue, options, timings);
  const overlap::Engine engine{.shortest_run = 8,
                               .wanted_units = 65536,
                               .scratch_bytes = options.scratch_bytes,
                               .evaluate = std::bind_front(&GpuEngine::evaluate, &gpu)};
  overlap::run(job, catalogue, engine, results...);
  state.stream.wait();
  timings.total = stopwatch.seconds();
  timings.compute = timings.total - timings.upload;
  return timings;
}

}  // namespace

Timings solve(Context& context, const PosedOverlap& job, std::span<double> cost,
              std::span<double> gradient, const Options& options) {
  return solve_on_gpu(context, job,
                      overlap::catalogue_of(job, std::ssize(cost), std::ssize(gradient)), options,
                      cost, gradient);
}

Timings solve(Context& context, const OverlapMatrix& job, std::span<double> cost,
              const Options& options) {
  return solve_on_gpu(context, job, overlap::catalogue_of(job, std::ssize(cost)), options, cost);
}

}  // namespace gpudist::cuda
