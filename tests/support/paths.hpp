#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudist/context.hpp"

namespace gpudist::test {

/// One way to run a job: an instruction set of the CPU, or a kernel of the GPU.
struct Path {
  std::string name;
  cpu::Options cpu;
  cuda::Options cuda;
  cuda::Context* gpu = nullptr;

  /// The same for a whole job.
  Context context(Index memory_limit = kGiB) const;
};

/// Null if there is no GPU. That is reported once, and is a failure under GPUDIST_REQUIRE_GPU.
cuda::Context* gpu();

/// Every instruction set and, with a GPU, every kernel and the automatic choice.
/// GPUDIST_TEST_DEVICE narrows that to "cpu" or "cuda".
const std::vector<Path>& paths();

/// The same for jobs that the GPU has only one way to run.
std::vector<Path> paths_without_gpu_kernels();

/// The seed of the property tests: GPUDIST_TEST_SEED, or a fixed one.
unsigned seed();

}  // namespace gpudist::test
