#pragma once

#include <optional>
#include <string>

#include "command_line.hpp"
#include "gpudist/context.hpp"
#include "runtime/estimate.hpp"

namespace gpudist {

/// Where the user wants a job to run.
struct BackEndRequest {
  enum class Kind { automatic, cpu, cuda };

  Kind kind = Kind::automatic;
  int ordinal = 0;
  std::optional<cpu::InstructionSet> instruction_set;
  std::optional<cuda::Kernel> gpu_kernel;
  int threads = usable_cpus();
  std::optional<Index> memory_limit;

  void declare(Subcommand& subcommand);
};

/// Where a job runs: on `gpu` if there is one.
struct BackEnd {
  std::optional<cuda::Context> gpu;
  cpu::Options cpu_options;
  cuda::Options gpu_options;
  Index memory_limit = 0;
};

/// The one place that chooses. It starts CUDA only if the GPU is asked for or should end sooner.
BackEnd choose_back_end(const BackEndRequest& request, Estimate estimate);

/// Prints the back ends that work here, and why any does not.
void print_back_ends();

}  // namespace gpudist
