#pragma once

// What register and fuse share.

#include <algorithm>

#include "runtime/back_end.hpp"
#include "fusion/cpu/registration.hpp"
#include "kernels/fusion/registration.hpp"
#include "option_values.hpp"
#include "overlap/point_input.hpp"
#include "progress_bar.hpp"

namespace gpudist::app {

inline void declare_effort(Subcommand& subcommand, double& effort) {
  const auto parse = [&effort](const std::string& text) {
    effort = as_positive(text);
    validate_effort(effort);
  };
  subcommand.heading("Search").option(
      "--effort", "E", parse, "Try E times as many poses, in about E times as long (default 1)");
}

/// The back end that suits the `whole` job, of which this run may do a shard.
template <class Problem>
BackEnd back_end_for(const Problem& whole, const BackEndRequest& request, Timings& timings) {
  if (request.gpu_kernel) {
    throw InputError("a search for poses has no kernel ", name(*request.gpu_kernel),
                     "; use --device cuda for the GPU");
  }
  const PhaseTimer timer(timings.setup);
  Estimate estimate = cpu::estimate(whole);
  estimate.untiled_bytes = held_bytes(whole.sets);
  return choose_back_end(request, estimate);
}

/// Runs `problem`, and adds its device and its phases to `timings`.
template <class Problem, class Result>
void search_poses(const Problem& problem, Result& result, BackEnd& back_end, ProgressBar& bar,
                  Timings& timings) {
  const auto limited = [&](auto options) {
    options.scratch_bytes = std::min(options.scratch_bytes, back_end.memory_limit);
    options.progress = bar.callback();
    return options;
  };
  const double written = timings.write;
  const Timings own = [&] {
    if constexpr (cuda::kBuilt) {
      if (back_end.gpu) {
        return cuda::solve(*back_end.gpu, problem, result, back_end.cpu_options.threads,
                           limited(back_end.gpu_options));
      }
    }
    return cpu::solve(problem, result, limited(back_end.cpu_options));
  }();
  timings.device = own.device;
  timings.kernel = own.kernel;
  timings.upload += own.upload;
  // Results may be written on the way.
  timings.compute += own.compute - (timings.write - written);
}

}  // namespace gpudist::app
