#include "gpudist/cpu/lasso.hpp"

#include <atomic>
#include <cstring>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "core/uninitialised.hpp"
#include "lasso/cpu/kernels.hpp"
#include "lasso/sweeps.hpp"

namespace gpudist::cpu {
namespace {

using lasso::Range;

/// Some tens of microseconds of work.
constexpr Index kTaskElements = 128 * kKiB;

/// Calls `visit` with the index of each weight's group, and the weight after the soft threshold.
template <class Visit>
void for_each_labelled(const lasso::LabelJob& job, Range elements, Visit visit) {
  visit_float(job.type, [&](auto zero) {
    const auto* weights = static_cast<const decltype(zero)*>(job.input.weights);
    for (Index at = elements.first; at < elements.first + elements.count; ++at) {
      const double weight = lasso::toward_zero(static_cast<double>(weights[at]), job.l1);
      const Index group = lasso::group_of_label(job.input.labels[at], job.state.groups, weight);
      if (group >= 0) visit(group, weight);
    }
  });
}

/// Adds in pairs, so that the error grows only with the logarithm of the count.
template <class Term>
double pairwise_sum(Range range, const Term& term) {
  constexpr Index kShortRun = 64;
  if (range.count > kShortRun) {
    const Index half = range.count / 2;
    return pairwise_sum({range.first, half}, term) +
           pairwise_sum({range.first + half, range.count - half}, term);
  }
  double sum = 0;
  for (Index at = range.first; at < range.first + range.count; ++at) sum += term(at);
  return sum;
}

/// The CPU's side of lasso::Driver.
class Machine {
 public:
  Machine(const Options& options, Timings& timings) : options_(options), timings_(timings) {}

  template <class T>
  T* scratch(Index count) {
    return reinterpret_cast<T*>(memory_.emplace_back(count * kBytesOf<T>).data());
  }
  template <class T>
  T* zeros(Index count) {
    return static_cast<T*>(std::memset(scratch<T>(count), 0, count * sizeof(T)));
  }

  // The kernels work in the caller's memory, and have ended when they return.
  template <class T>
  static T* output(T* wanted, Index /*count*/) {
    return wanted;
  }
  static LassoInput load(LassoInput input, Index /*count*/, ScalarType /*type*/) { return input; }
  static void deliver(void* /*wanted*/, const void* /*computed*/, Index /*count*/) {}
  static void wait() {}

  void sum_cells(const lasso::CellJob& job) {
    const lasso::Cuts& down = job.stage.down;
    const lasso::Cuts& across = job.stage.across;
    const Index strip_cells = std::clamp<Index>(kStripColumns / across.cell, 1, across.cells);
    // Cells of one row are read in order however many a task takes.
    const Index wide = down.cell == 1 ? divide_up(kTaskElements, across.cell) : strip_cells;
    const Index task_cells = std::min(wide, across.cells);
    const Index task_bands = divide_up(kTaskElements, task_cells * across.cell * down.cell);
    const Index strips = divide_up(across.cells, task_cells);
    const CellKernel kernel = cell_kernel(options_.instruction_set);
    run(divide_up(job.bands.count, task_bands) * strips, [&](Index task) {
      Range bands = part(job.bands.count, task_bands, task / strips);
      bands.first += job.bands.first;
      kernel(job, bands, part(across.cells, task_cells, task % strips));
    });
  }

  void find_peaks(const lasso::LabelJob& job) {
    run_parts(job.count, [&](Range elements) {
      for_each_labelled(job, elements, [&](Index group, double weight) {
        const std::atomic_ref peak(job.state.peaks[group]);
        const std::uint64_t bits = lasso::magnitude_bits(weight);
        std::uint64_t seen = peak.load(std::memory_order_relaxed);
        while (seen < bits && !peak.compare_exchange_weak(seen, bits)) {
        }
      });
    });
  }

  /// Each task has a copy of the sums to itself.
  void sum_labels(const lasso::LabelJob& job) {
    const lasso::LabelSums& state = job.state;
    const Index most = std::min<Index>(state.copies, options_.threads);
    const Index share = std::max(kTaskElements, divide_up(job.count, most));
    run(divide_up(job.count, share), [&](Index task) {
      // Copies far apart share no cache line.
      lasso::LabelSum* sums = state.sums + task * (state.copies / most) * state.groups;
      for_each_labelled(job, part(job.count, share, task), [&](Index group, double weight) {
        add_to(sums[group], lasso::label_term(weight, state.peaks[group]));
      });
    });
  }

  void finish_labels(const lasso::LabelSums& state, double* norms, Index* sizes) {
    for_each_group(state.groups, [&](Index group) { finish_label(state, group, norms, sizes); });
  }

  void sum_penalty(const lasso::Groups& groups, double* penalty) {
    std::vector<double> sums(divide_up(groups.count, kTaskElements));
    run_parts(groups.count, [&](Range range) {
      sums[range.first / kTaskElements] =
          pairwise_sum(range, [&](Index group) { return groups.penalty(group); });
    });
    *penalty = pairwise_sum({0, std::ssize(sums)}, [&](Index task) { return sums[task]; });
  }

  void shrink(const lasso::ShrinkJob& job) { for_each_group(job.groups.count, job); }

  void prune(const lasso::PruneJob& job) {
    const PhaseTimer timer(timings_.compute);
    std::vector<double> order(job.remaining, job.remaining + job.groups);
    const auto last = order.begin() + job.pruned - 1;
    std::ranges::nth_element(order, last);
    Index ties = std::count(order.begin(), last + 1, *last);
    for (Index group = 0; group < job.groups; ++group) {
      const double norm = job.remaining[group];
      if (norm < *last || (norm == *last && ties-- > 0)) job.drop(group);
    }
  }

  void apply(const lasso::ApplyJob& job) {
    const ApplyKernel kernel = apply_kernel(options_.instruction_set);
    run_parts(job.rows.count * job.groups.columns, [&](Range elements) { kernel(job, elements); });
  }

 private:
  static Range part(Index count, Index size, Index index) {
    return {index * size, std::min(size, count - index * size)};
  }

  void run(Index tasks, const std::function<void(Index task)>& body) {
    const PhaseTimer timer(timings_.compute);
    parallel_for(tasks, options_.threads, body);
  }

  void run_parts(Index count, const std::function<void(Range)>& body) {
    run(divide_up(count, kTaskElements),
        [&](Index task) { body(part(count, kTaskElements, task)); });
  }

  template <class Visit>
  void for_each_group(Index count, const Visit& visit) {
    run_parts(count, [&](Range range) {
      for (Index group = range.first; group < range.first + range.count; ++group) visit(group);
    });
  }

  const Options& options_;
  Timings& timings_;
  std::vector<Uninitialised<std::uint8_t>> memory_;
};

}  // namespace

Timings solve(const GroupLasso& problem, const LassoTiles& tiles, const LassoResult& result,
              const Options& options) {
  validate(options);
  const Stopwatch stopwatch;
  Timings timings{.device = "cpu", .kernel = std::string(name(options.instruction_set))};
  Machine machine(options, timings);
  lasso::Driver(machine, problem, tiles, result).run();
  timings.total = stopwatch.seconds();
  return timings;
}

Timings solve(const GroupLasso& problem, LassoInput input, const LassoResult& result,
              const Options& options) {
  double penalty = 0;
  LassoResult checked = result;
  if (checked.penalty == nullptr) checked.penalty = &penalty;
  LassoTiles tiles = lasso::one_tile(problem, input);
  tiles.measured = [&] { lasso::require_finite(*checked.penalty); };
  return solve(problem, tiles, checked, options);
}

}  // namespace gpudist::cpu
