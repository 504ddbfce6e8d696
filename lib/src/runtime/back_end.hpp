#pragma once

// The one place that chooses between the CPU and a GPU, and that knows where a job's memory is.

#include <future>

#include "gpudist/context.hpp"
#include "gpudist/core/text.hpp"
#include "runtime/estimate.hpp"

namespace gpudist {

template <class... Parts>
void log(const Context& context, LogLevel level, const Parts&... parts) {
  if (context.progress) context.progress({});
  if (context.log && level >= context.log_level) context.log(level, concat(parts...));
}

/// It is the CPU until choose() finds otherwise. All that it does is added to `timings`.
class BackEnd {
 public:
  BackEnd(Context& context, Timings& timings);

  /// Opens the GPU now, for input that is on it.
  const cuda::Context& open_gpu();
  /// Starts CUDA beside the reading, unless the CPU was asked for.
  void start_gpu();
  bool must_use_gpu() const { return device_ == Context::Device::cuda; }

  /// Starts CUDA only if the GPU is asked for or should end sooner. `work` is what the back end's
  /// progress will add up to. `warm_up` loads a GPU's kernels; if it cannot, that GPU is not used.
  void choose(const Estimate& estimate, double work, const std::function<void()>& warm_up = {});

  /// Calls `call(options)` for the CPU, or `call(options, gpu)`.
  template <class Call>
  auto dispatch(Call call) {
    if constexpr (cuda::kBuilt) {
      if (gpu_ != nullptr) return call(gpu_options_, *gpu_);
    }
    return call(cpu_options_);
  }

  /// Calls the back end's own `solve`, which the type of its options leads to.
  template <class... Arguments>
  void compute(Arguments&&... arguments) {
    add(dispatch(
        [&](const auto& options, auto&... gpu) { return solve(gpu..., arguments..., options); }));
  }

  const cuda::Context* gpu() const { return gpu_; }
  /// Into how many calls a GPU's work should be cut, as none can be stopped or shows progress.
  Index fewest_calls() const { return fewest_calls_; }
  int threads() const { return context_.threads; }
  Index memory_limit() const { return memory_limit_; }
  Timings& timings() const { return timings_; }
  void limit_scratch(Index bytes) {
    cpu_options_.scratch_bytes = gpu_options_.scratch_bytes = bytes;
  }
  /// For work that the back end does not count itself.
  void advance(double work) const;

  /// Memory that the back end computes in.
  std::shared_ptr<std::uint8_t> allocate(Index bytes);

 private:
  void add(const Timings& part);
  void use_gpu(const Estimate& estimate);

  Context& context_;
  Timings& timings_;
  Context::Device device_;
  Index memory_limit_;
  cpu::Options cpu_options_;
  cuda::Options gpu_options_;
  std::future<cuda::Context> starting_;
  cuda::Context* gpu_ = nullptr;
  std::shared_ptr<void> active_;  ///< keeps the GPU current for whatever frees its memory
  bool has_computed_ = false;
  Index fewest_calls_ = 1;
};

}  // namespace gpudist
