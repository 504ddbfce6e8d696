#pragma once

// The order of work, written once for both back ends. A back end's Machine has:
//   T* scratch<T>(count), zeros<T>(count)   memory that lasts as long as the Machine
//   T* output(T* wanted, count)             where to compute what the caller wants at `wanted`
//   deliver(T* wanted, const T* computed, count), wait()
//   load(LassoInput, count, type)           a tile, where the kernels can read it
//   sum_cells, find_peaks, sum_labels, finish_labels, sum_penalty, shrink, prune, apply

#include <cstddef>

#include "lasso/labels.hpp"
#include "lasso/rules.hpp"

namespace gpudist::lasso {

/// Gathers the norms of the groups, after a soft threshold of `l1`, from the tiles.
template <class Machine>
class NormSums {
 public:
  NormSums(Machine& machine, const GroupLasso& problem, const Groups& groups, double l1)
      : machine_(machine), type_(problem.type), groups_(groups), l1_(l1) {
    if (problem.groups.label_count) {
      const Index copies = label_copies(groups.count);
      labels_ = {groups.count, copies, machine.template zeros<std::uint64_t>(groups.count),
                 machine.template zeros<LabelSum>(copies * groups.count)};
      return;
    }
    for (const Stage& stage : plan_stages(problem)) {
      const Index cells = stage.down.cells * stage.across.cells;
      stages_.push_back(
          {.stage = stage,
           .bands = {0, stage.down.cells},
           .values = stages_.empty() ? nullptr : stages_.back().out,
           .out = stage.is_last() ? groups.norms : machine.template scratch<double>(cells)});
    }
  }

  int sweeps() const { return stages_.empty() ? 2 : 1; }

  void add(int sweep, LassoInput input, Range rows) {
    if (stages_.empty()) {
      const LabelJob job{input, type_, rows.count * groups_.columns, l1_, labels_};
      return sweep == 0 ? machine_.find_peaks(job) : machine_.sum_labels(job);
    }
    const Stage& stage = stages_[0].stage;
    const Range bands = bands_of_tile(stage.down, rows.first, rows.count);
    machine_.sum_cells({stage, bands, input.weights, type_, l1_, stages_[0].out});
  }

  void finish() {
    if (stages_.empty()) machine_.finish_labels(labels_, groups_.norms, groups_.label_sizes);
    for (std::size_t later = 1; later < stages_.size(); ++later) machine_.sum_cells(stages_[later]);
  }

 private:
  Machine& machine_;
  ScalarType type_;
  Groups groups_;
  double l1_;
  std::vector<CellJob> stages_;  ///< empty for labels
  LabelSums labels_;
};

/// The rows of each tile, which end where cells do.
std::vector<Range> tile_ranges(const GroupLasso& problem, Index tile_rows);

/// A matrix that is in memory whole.
LassoTiles one_tile(const GroupLasso& problem, LassoInput input);

/// Throws InputError for a penalty that is NaN or infinite.
void require_finite(double penalty);

template <class Machine>
class Driver {
 public:
  Driver(Machine& machine, const GroupLasso& problem, const LassoTiles& tiles,
         const LassoResult& result)
      : machine_(machine),
        problem_(problem),
        tiles_(tiles),
        result_(result),
        ranges_(tile_ranges(problem, tiles.rows)),
        groups_(groups_of(problem)) {}

  void run() {
    reserve();
    measure();
    if (penalty_ != nullptr) machine_.sum_penalty(groups_, penalty_);
    if (shrink_.factors != nullptr) machine_.shrink(shrink_);
    if (shrink_.remaining != nullptr) {
      machine_.prune({groups_.count, problem_.pruned_groups, shrink_.remaining, shrink_.factors,
                      shrink_.mask});
    }
    deliver(result_.norms, groups_.norms, groups_.count);
    deliver(result_.penalty, penalty_, 1);
    deliver(result_.mask, shrink_.mask, groups_.count);
    machine_.wait();
    tiles_.measured();
    if (result_.broadcast != nullptr || result_.gradient != nullptr || result_.weights != nullptr) {
      for (const Range rows : ranges_) apply(rows);
    }
  }

 private:
  /// Takes the memory before any kernel starts, since that stalls a GPU.
  void reserve() {
    const Index count = groups_.count;
    const auto per_group = [&](bool needed) {
      return needed ? machine_.template scratch<double>(count) : nullptr;
    };
    groups_.norms = result_.norms != nullptr ? output(result_.norms, count) : per_group(true);
    if (problem_.groups.label_count) groups_.label_sizes = machine_.template scratch<Index>(count);
    sums_.emplace_back(machine_, problem_, groups_, 0.0);

    const bool changes = result_.weights != nullptr || result_.mask != nullptr;
    Groups thresholded = groups_;
    if (changes && problem_.l1 > 0) {
      thresholded.norms = per_group(true);
      sums_.emplace_back(machine_, problem_, thresholded, problem_.l1);
    }
    penalty_ = output(result_.penalty, 1);
    shrink_ = {.groups = groups_,
               .prox = problem_.prox,
               .norms = thresholded.norms,
               .factors = per_group(changes || result_.gradient != nullptr),
               .remaining = per_group(changes && problem_.pruned_groups > 0),
               .strengths = per_group(result_.gradient != nullptr),
               .mask = output(result_.mask, count)};
    apply_ = {groups_, shrink_.strengths, shrink_.factors, problem_.l1, problem_.type};
    for (const auto& [wanted, computed, row_bytes] : matrices()) {
      *computed = output(wanted, std::min(tiles_.rows, problem_.rows) * row_bytes);
    }
  }

  void measure() {
    for (int sweep = 0; sweep < sums_[0].sweeps(); ++sweep) {
      for (const Range rows : ranges_) {
        const LassoInput input = load(rows);
        for (NormSums<Machine>& sums : sums_) sums.add(sweep, input, rows);
      }
    }
    for (NormSums<Machine>& sums : sums_) sums.finish();
  }

  void apply(Range rows) {
    apply_.rows = rows;
    apply_.input = load(rows);
    machine_.apply(apply_);
    for (const auto& [wanted, computed, row_bytes] : matrices()) {
      deliver(wanted, static_cast<std::byte*>(*computed), rows.count * row_bytes);
    }
    machine_.wait();
    tiles_.changed(rows.first, rows.count);
  }

  /// A single tile is read only once.
  LassoInput load(Range rows) {
    if (loaded_.weights != nullptr && ranges_.size() == 1) return loaded_;
    machine_.wait();
    LassoInput input = tiles_.read(rows.first, rows.count);
    if (!problem_.groups.label_count) input.labels = nullptr;
    loaded_ = machine_.load(input, rows.count * problem_.columns, problem_.type);
    return loaded_;
  }

  struct Matrix {
    std::byte* wanted;
    void** computed;
    Index row_bytes;
  };

  std::array<Matrix, 3> matrices() {
    const auto matrix = [&](void* wanted, void*& computed, ScalarType type) {
      return Matrix{static_cast<std::byte*>(wanted), &computed, problem_.columns * bytes_of(type)};
    };
    return {matrix(result_.broadcast, apply_.broadcast, derived_type(problem_.type)),
            matrix(result_.gradient, apply_.gradient, derived_type(problem_.type)),
            matrix(result_.weights, apply_.weights, problem_.type)};
  }

  template <class T>
  T* output(T* wanted, Index count) {
    return wanted == nullptr ? nullptr : machine_.output(wanted, count);
  }

  template <class T>
  void deliver(T* wanted, const T* computed, Index count) {
    if (wanted != nullptr && wanted != computed) machine_.deliver(wanted, computed, count);
  }

  Machine& machine_;
  const GroupLasso& problem_;
  const LassoTiles& tiles_;
  LassoResult result_;
  std::vector<Range> ranges_;
  Groups groups_;
  std::vector<NormSums<Machine>> sums_;  ///< of the input, and after a soft threshold
  double* penalty_ = nullptr;
  ShrinkJob shrink_;
  ApplyJob apply_;
  LassoInput loaded_;
};

}  // namespace gpudist::lasso
