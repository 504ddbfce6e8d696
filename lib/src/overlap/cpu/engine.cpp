#include "gpudist/cpu/overlap.hpp"

#include <mutex>
#include <numeric>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "overlap/cpu/engine.hpp"

namespace gpudist::cpu {
namespace {

using overlap::Box;
using overlap::Catalogue;
using overlap::kFanOut;
using overlap::kLevels;
using overlap::kTilePoints;
using overlap::SetLayout;
using overlap::Task;

/// The threads that an amount of work, in terms, repays waking.
int threads_for(double terms, const Options& options) {
  return static_cast<int>(std::clamp<double>(terms / 2e5, 1, options.threads));
}

/// A job's points, sorted.
class Points {
 public:
  Points(Catalogue& catalogue, const Options& options) {
    constexpr double kTermsPerPoint = 100;
    const int threads =
        threads_for(kTermsPerPoint * static_cast<double>(catalogue.points), options);
    catalogue.summarise_on_host(threads);
    catalogue.plan_sorting();
    records_.resize(catalogue.points * (catalogue.dimensions() + catalogue.variances));
    view_ = {catalogue.dimensions(), catalogue.variances, catalogue.sets.data(), records_.data()};
    for (int level = 0; level < kLevels; ++level) {
      boxes_.at(level).resize(catalogue.boxes.at(level));
      view_.boxes.at(level) = boxes_.at(level).data();
    }
    parallel_for(std::ssize(catalogue.sets), threads, [&](Index index) {
      arrange(catalogue.sets[index], catalogue.inputs[catalogue.sets[index].input]);
    });
  }

  const overlap::Arrangement& view() const { return view_; }

 private:
  void arrange(const SetLayout& set, const overlap::PointReader& input) {
    std::vector<std::pair<std::uint64_t, Index>> order;
    order.reserve(set.count);
    input.for_each(set.first_row, set.first_row + set.count, 1,
                   [&](const overlap::Point& point, Index row) {
                     order.emplace_back(set.curve.key(point, view_.dimensions), row);
                   });
    std::ranges::sort(order);
    for (int i = 0; i < set.count; ++i) {
      const overlap::Point point = input.at(order[i].second);
      view_.store(set.first_point + i, point);
      boxes_[0][set.first_box[0] + i / kTilePoints].merge(Box::of(point));
    }
    for (int level = 1; level < kLevels; ++level) {
      const Box* below = view_.boxes.at(level - 1) + set.first_box.at(level - 1);
      Box* above = view_.boxes.at(level) + set.first_box.at(level);
      for (int i = 0; i < set.boxes(level - 1); ++i) above[i / kFanOut].merge(below[i]);
    }
  }

  std::vector<double> records_;
  std::array<std::vector<Box>, kLevels> boxes_;
  overlap::Arrangement view_;
};

void evaluate(const overlap::Arrangement& points, const overlap::Variant& variant,
              std::span<const Task> tasks, std::span<double> sums, const Options& options) {
  const OverlapKernel kernel = overlap_kernel(options.instruction_set, variant);
  const int columns = variant.columns();
  const Index units = tasks.back().first_unit + tasks.back().units;
  const auto pairs_in = [&](const Task& task) {
    return static_cast<double>(points.sets[task.a].count) * points.sets[task.b].count;
  };
  const int threads = threads_for(
      std::transform_reduce(tasks.begin(), tasks.end(), 0.0, std::plus(), pairs_in), options);
  const Index chunk = std::clamp<Index>(units / (Index{64} * threads), 1, 32);

  std::vector<double> partial(units * columns);
  std::mutex reporting;
  parallel_for(divide_up(units, chunk), threads, [&](Index index) {
    const Index first = index * chunk;
    auto task = std::ranges::upper_bound(tasks, first, {}, &Task::first_unit) - 1;
    double pairs = 0;
    for (Index unit = first; unit < std::min(first + chunk, units); ++unit) {
      if (unit == task->first_unit + task->units) ++task;
      kernel({points, *task, static_cast<int>(unit - task->first_unit)}, &partial[unit * columns]);
      pairs += pairs_in(*task) / static_cast<double>(task->units);
    }
    if (!options.progress) return;
    const std::scoped_lock lock(reporting);
    options.progress(pairs);
  });

  double* sum = sums.data();
  for (const Task& task : tasks) {
    for (int column = 0; column < columns; ++column) {
      long double total = 0;
      for (Index i = 0; i < task.units; ++i)
        total += partial[(task.first_unit + i) * columns + column];
      *sum++ = static_cast<double>(total);
    }
  }
}

/// The share of a set's points that one of them reaches, judged from a few hundred.
double share_in_reach(const PointSets& sets, const OverlapSettings& settings) {
  constexpr Index kSamples = 256;
  constexpr double kSigmas = 10;
  if (settings.dense || sets.count == 0) return 1;
  Index largest = 0;
  for (Index set = 0; set < sets.sets(); ++set) {
    if (sets.size_of(set) > sets.size_of(largest)) largest = set;
  }
  overlap::PointReader reader{sets, settings.width * settings.width / 2};
  if (settings.formula == Formula::gauss) reader.sets.variances = nullptr;
  std::vector<overlap::Point> samples;
  reader.for_each(sets.first_of(largest), sets.first_of(largest + 1),
                  divide_up(sets.size_of(largest), kSamples),
                  [&](const overlap::Point& point, Index /*row*/) { samples.push_back(point); });
  double near = 0;
  for (const overlap::Point& a : samples) {
    for (const overlap::Point& b : samples) {
      double squared = 0;
      for (int i = 0; i < 3; ++i) squared += (a.at[i] - b.at[i]) * (a.at[i] - b.at[i]);
      if (&a != &b && squared < kSigmas * kSigmas * (a.most_variance + b.most_variance)) ++near;
    }
  }
  // However sparse the points, a tile meets the few around it.
  return std::min(1.0, near / static_cast<double>(samples.size() * samples.size()) +
                           8.0 * kTilePoints / static_cast<double>(sets.size_of(largest)));
}

Estimate estimate_for(double pairs, const PointSets& sets, const OverlapSettings& settings) {
  // Isotropic float64 terms a second on one hardware thread, in the order of InstructionSet.
  constexpr std::array kTermsPerSecond{5.5e8, 5.5e8, 5e8, 1e8};
  constexpr double kSortingSeconds = 4e-7;
  constexpr double kGpuSpeedUp = 40;
  const bool is_single = settings.precision == Precision::float32;
  const double rate =
      kTermsPerSecond.at(static_cast<std::size_t>(best_instruction_set())) * (is_single ? 2 : 1);
  const double terms =
      pairs * share_in_reach(sets, settings) * (sets.spread == Spread::isotropic ? 1 : 2);
  const double seconds =
      terms / (rate * usable_cpus()) + kSortingSeconds * static_cast<double>(sets.count);
  return {.cpu = seconds,
          .gpu = seconds / kGpuSpeedUp,
          .float64_operations = is_single ? 0 : terms * kOperationsPerOverlapTerm};
}

}  // namespace

Timings with_overlap_engine(Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use) {
  validate(options);
  const Stopwatch stopwatch;
  const Points points(catalogue, options);
  const overlap::Engine engine{
      .shortest_run = 32,
      .wanted_units = 1024,
      .scratch_bytes = options.scratch_bytes,
      .evaluate = [&](const overlap::Variant& variant, std::span<const Task> tasks,
                      std::span<double> sums) {
        evaluate(points.view(), variant, tasks, sums, options);
      }};
  use(catalogue, engine);
  Timings timings{.device = "cpu",
                  .kernel = std::string(name(for_floats(options.instruction_set)))};
  timings.compute = timings.total = stopwatch.seconds();
  return timings;
}

Timings solve(const PosedOverlap& job, std::span<double> cost, std::span<double> gradient,
              const Options& options) {
  return with_overlap_engine(
      overlap::catalogue_of(job, std::ssize(cost), std::ssize(gradient)), options,
      [&](const auto&... engine) { overlap::run(job, engine..., cost, gradient); });
}

Timings solve(const OverlapMatrix& job, std::span<double> cost, const Options& options) {
  return with_overlap_engine(overlap::catalogue_of(job, std::ssize(cost)), options,
                             [&](const auto&... engine) { overlap::run(job, engine..., cost); });
}

Estimate estimate(const PosedOverlap& job) {
  const double pairs = static_cast<double>(job.a.count) * static_cast<double>(job.b.count);
  const auto poses = static_cast<double>(std::max<std::size_t>(job.poses.size(), 1));
  return estimate_for(pairs * poses, job.a.count > job.b.count ? job.a : job.b, job.settings);
}

Estimate estimate(const OverlapMatrix& job) {
  const auto points = static_cast<double>(job.sets.count);
  return estimate_for(points * points / 2, job.sets, job.settings);
}

}  // namespace gpudist::cpu
