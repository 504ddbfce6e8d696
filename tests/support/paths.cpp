#include "support/paths.hpp"

#include <cstdlib>
#include <iostream>

#include "gpudist/core/error.hpp"

namespace gpudist::test {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<cuda::Context> open_gpu() {
  try {
    if constexpr (cuda::kBuilt) return cuda::Context();
    throw SystemError("this build has no CUDA back end");
  } catch (const SystemError& error) {
    if (!variable("GPUDIST_REQUIRE_GPU").empty()) throw;
    std::cout << "SKIPPED all GPU tests: " << error.what() << '\n';
    return std::nullopt;
  }
}

std::vector<Path> list_paths() {
  const std::string only = variable("GPUDIST_TEST_DEVICE");
  std::vector<Path> found;
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (only == "cuda") break;
    if (is_supported(set)) {
      found.push_back({std::string(name(set)), {.threads = 3, .instruction_set = set}});
    } else {
      std::cout << "SKIPPED the " << name(set) << " tests: this CPU lacks those instructions\n";
    }
  }
  if (only == "cpu" || gpu() == nullptr) return found;
  found.push_back({.name = "cuda", .gpu = gpu()});
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if constexpr (cuda::kBuilt) {
      if (!gpu()->device().has(kernel)) continue;
    }
    found.push_back({.name = std::string(name(kernel)), .cuda = {kernel}, .gpu = gpu()});
  }
  return found;
}

}  // namespace

Context Path::context(Index memory_limit) const {
  if (gpu == nullptr) {
    return {.device = Context::Device::cpu,
            .threads = cpu.threads,
            .memory_limit = memory_limit,
            .instruction_set = cpu.instruction_set};
  }
  return {.device = Context::Device::cuda,
          .memory_limit = memory_limit,
          .kernel = cuda.kernel,
          .gpu = *gpu};
}

cuda::Context* gpu() {
  // Never destroyed, because CUDA shuts down before static objects do.
  static auto* const context = new std::optional<cuda::Context>(open_gpu());
  return context->has_value() ? &context->value() : nullptr;
}

const std::vector<Path>& paths() {
  static const std::vector<Path> all = list_paths();
  return all;
}

std::vector<Path> paths_without_gpu_kernels() {
  std::vector<Path> all = paths();
  std::erase_if(all, [](const Path& path) { return path.cuda.kernel.has_value(); });
  return all;
}

unsigned seed() { return parse_number<unsigned>(variable("GPUDIST_TEST_SEED")).value_or(2026); }

}  // namespace gpudist::test
