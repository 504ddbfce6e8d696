#include "gpudist/cuda/lasso.hpp"

#include <deque>

#include "core/stopwatch.hpp"
#include "gpudist/core/error.hpp"
#include "kernels/lasso/kernels.hpp"
#include "kernels/runtime/context_state.hpp"
#include "lasso/sweeps.hpp"

namespace gpudist::cuda {
namespace {

struct LassoBuffers {
  std::deque<Buffer> scratch;  ///< in the order that a call asks for them
  Buffer weights;
  Buffer labels;
  Buffer sort;
  Event start;
  Event end;
};

/// The GPU's side of lasso::Driver. Without `timings`, it never waits.
class Machine {
 public:
  Machine(Context::State& context, const Stream& stream, Timings* timings)
      : buffers_(context.keep<LassoBuffers>()),
        stream_(stream),
        timings_(timings),
        penalty_parts_(scratch<double>(kPenaltyParts)) {}

  template <class T>
  T* scratch(Index count) {
    if (used_ == buffers_.scratch.size()) buffers_.scratch.emplace_back();
    return buffers_.scratch[used_++].reserve<T>(count);
  }

  template <class T>
  T* zeros(Index count) {
    T* memory = scratch<T>(count);
    stream_.fill_bytes(memory, 0, count);
    return memory;
  }

  template <class T>
  T* output(T* wanted, Index count) {
    return is_on_device(wanted) ? wanted : scratch<T>(count);
  }

  LassoInput load(LassoInput input, Index count, ScalarType type) {
    enter(&Timings::upload);
    const auto* bytes = static_cast<const std::byte*>(input.weights);
    return {stream_.on_device(bytes, count * bytes_of(type), buffers_.weights),
            stream_.on_device(input.labels, input.labels != nullptr ? count : 0, buffers_.labels)};
  }

  template <class T>
  void deliver(T* wanted, const T* computed, Index count) {
    enter(&Timings::download);
    stream_.copy(wanted, computed, count);
  }

  void wait() { enter(nullptr); }

  void sum_cells(const lasso::CellJob& job) { launch_cells(job, computing()); }
  void find_peaks(const lasso::LabelJob& job) { launch_label_peaks(job, computing()); }
  void sum_labels(const lasso::LabelJob& job) { launch_label_sums(job, computing()); }
  void finish_labels(const lasso::LabelSums& state, double* norms, Index* sizes) {
    launch_label_norms(state, norms, sizes, computing());
  }
  void sum_penalty(const lasso::Groups& groups, double* penalty) {
    launch_penalty(groups, penalty_parts_, penalty, computing());
  }
  void shrink(const lasso::ShrinkJob& job) { launch_shrink(job, computing()); }
  void prune(const lasso::PruneJob& job) { launch_prune(job, buffers_.sort, computing()); }
  void apply(const lasso::ApplyJob& job) { launch_apply(job, computing()); }

 private:
  /// Waits for the running phase to end, and books its time.
  void enter(double Timings::*phase) {
    if (timings_ == nullptr || phase == phase_) return;
    if (phase_ != nullptr) {
      buffers_.end.record(stream_);
      timings_->*phase_ += buffers_.end.seconds_since(buffers_.start);
    }
    phase_ = phase;
    if (phase != nullptr) buffers_.start.record(stream_);
  }

  cudaStream_t computing() {
    enter(&Timings::compute);
    return stream_.get();
  }

  LassoBuffers& buffers_;
  const Stream& stream_;
  Timings* timings_;
  double Timings::*phase_ = nullptr;
  std::size_t used_ = 0;
  double* penalty_parts_;
};

}  // namespace

Timings solve(Context& context, const GroupLasso& problem, const LassoTiles& tiles,
              const LassoResult& result, const Options& /*options*/) {
  const Stopwatch stopwatch;
  Timings timings{.device = context.device().name, .kernel = "cuda"};
  const auto active = context.activate();
  Machine machine(*active, active->stream, &timings);
  lasso::Driver(machine, problem, tiles, result).run();
  timings.total = stopwatch.seconds();
  return timings;
}

Timings solve(Context& context, const GroupLasso& problem, LassoInput input,
              const LassoResult& result) {
  const auto active = context.activate();
  double penalty = 0;
  LassoResult checked = result;
  if (checked.penalty == nullptr) checked.penalty = &penalty;
  LassoTiles tiles = lasso::one_tile(problem, input);
  tiles.measured = [&] {
    const Stream& stream = active->stream;
    if (checked.penalty != &penalty) stream.copy(&penalty, checked.penalty, 1);
    stream.wait();
    lasso::require_finite(penalty);
  };
  return solve(context, problem, tiles, checked);
}

void enqueue(Context& context, const GroupLasso& problem, LassoInput input,
             const LassoResult& result, void* stream) {
  const Stream borrowed(static_cast<cudaStream_t>(stream));
  const auto active = context.activate();
  Machine machine(*active, borrowed, nullptr);
  for (const void* array : std::initializer_list<const void*>{
           input.weights, input.labels, result.norms, result.penalty, result.mask, result.broadcast,
           result.gradient, result.weights}) {
    if (array != nullptr && !is_on_device(array)) {
      throw InputError("enqueue() takes arrays in device memory only; solve() copies others");
    }
  }
  lasso::Driver(machine, problem, lasso::one_tile(problem, input), result).run();
}

}  // namespace gpudist::cuda
