#include "runtime/back_end.hpp"

#include <algorithm>
#include <iostream>

#include "kernels/neighbours/descriptors.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "log.hpp"
#include "option_values.hpp"

namespace gpudist {
namespace {

using Kind = BackEndRequest::Kind;

constexpr double kCudaStartSeconds = 0.3;  // to open an H100 and to close it again
constexpr Index kLeastGpuBytes = 64 * kMiB;
/// With less, a job's smallest tile may not fit, so `auto` does not try.
constexpr Index kRoomyGpuBytes = 512 * kMiB;
constexpr const char* kBuiltWithoutCuda = "this gpudist was built without the CUDA Toolkit";

void parse_device(const std::string& text, BackEndRequest& request) {
  const std::string word = lower_case(text);
  const std::string numbered = "cuda:";
  if (word.starts_with(numbered)) {
    request.kind = Kind::cuda;
    request.ordinal = parse_number<int>(word.substr(numbered.size())).value_or(-1);
    if (request.ordinal < 0) throw InputError("expected a GPU's number, as in cuda:0");
  } else {
    request.kind =
        one_of<Kind>({{"auto", Kind::automatic}, {"cpu", Kind::cpu}, {"cuda", Kind::cuda}})(word);
  }
}

void parse_kernel(const std::string& text, BackEndRequest& request) {
  std::vector<std::string> names;
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if (names.emplace_back(name(kernel)) == text) request.gpu_kernel = kernel;
  }
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (names.emplace_back(name(set)) == text) request.instruction_set = set;
  }
  if (std::ranges::count(names, text) == 0) throw UnknownWord(names);
}

/// The request's device, once a forced kernel has had its say.
Kind resolve(const BackEndRequest& request) {
  if (!request.gpu_kernel && !request.instruction_set) return request.kind;
  const Kind implied = request.gpu_kernel ? Kind::cuda : Kind::cpu;
  if (request.kind != Kind::automatic && request.kind != implied) {
    throw InputError("that `kernel` runs only with `device` ", request.gpu_kernel ? "cuda" : "cpu");
  }
  return implied;
}

/// `wanted_bytes` must be free there.
void open_gpu(int ordinal, Index wanted_bytes, BackEnd& back_end) {
  if constexpr (cuda::kBuilt) {
    // Kernels' code and the rounding of allocations come out of the free memory too.
    constexpr Index kReserve = 64 * kMiB;
    const cuda::Context context(ordinal);
    const Index free = context.free_memory();
    const Index available = free - kReserve;
    if (available < wanted_bytes) {
      throw SystemError("the ", context.device().name, " is full: ", size_text(free),
                        " is free, and the job wants ", size_text(wanted_bytes + kReserve));
    }
    back_end.memory_limit = std::min(back_end.memory_limit, available);
    back_end.gpu = context;
  } else {
    throw SystemError(kBuiltWithoutCuda);
  }
}

/// Most cards do float64 at 1/32 or 1/64 of their float32 rate, which shows only once CUDA runs.
void require_faster_card(int ordinal, const Estimate& estimate) {
  if constexpr (cuda::kBuilt) {
    if (estimate.float64_operations == 0) return;
    const cuda::Device card = cuda::describe_device(ordinal);
    log::detail("estimated ", estimate.on_card(card.float64_rate), " s on the ", card.name);
    if (estimate.favours_card(card.float64_rate)) return;
    throw SystemError("the ", card.name, " is slower at float64");
  }
}

void print_gpus() {
  if constexpr (cuda::kBuilt) {
    for (int ordinal = 0; ordinal < cuda::device_count(); ++ordinal) {
      try {
        cuda::Context context(ordinal);
        std::vector<std::string> kernels;
        for (const cuda::Kernel kernel : cuda::kKernels) {
          if (is_supported(context, kernel, 1) ||
              is_supported(context, kernel, DescriptorFormat{.columns = 1})) {
            kernels.emplace_back(name(kernel));
          }
        }
        const cuda::Device& device = context.device();
        std::cout << "cuda:" << ordinal << ": " << device.name << ", sm_" << device.capability
                  << ", " << size_text(context.free_memory()) << " free of "
                  << size_text(device.memory) << "; kernels " << join(kernels, ", ") << '\n';
      } catch (const SystemError& error) {
        std::cout << "cuda:" << ordinal << ": unavailable: " << error.what() << '\n';
      }
    }
  } else {
    throw SystemError(kBuiltWithoutCuda);
  }
}

}  // namespace

void BackEndRequest::declare(Subcommand& subcommand) {
  subcommand.heading("Where it runs")
      .option(
          "`device`", "NAME", [this](const std::string& text) { parse_device(text, *this); },
          "auto (default: whichever should end sooner), cpu, cuda or cuda:N")
      .option("`threads`", "N", into(threads, as_count), "CPU threads (default: all usable CPUs)")
      .option("`memory_limit`", "SIZE", into(memory_limit, as_size),
              "Cap on working memory, such as 512M; larger jobs run in tiles")
      .option(
          "`kernel`", "NAME", [this](const std::string& text) { parse_kernel(text, *this); },
          "Force one of the code paths that `info()` lists");
}

BackEnd choose_back_end(const BackEndRequest& request, Estimate estimate) {
  BackEnd back_end;
  back_end.cpu_options.threads = request.threads;
  if (request.instruction_set) back_end.cpu_options.instruction_set = *request.instruction_set;
  back_end.gpu_options.kernel = request.gpu_kernel;
  back_end.memory_limit = request.memory_limit.value_or(usable_memory() / 2);

  const Kind kind = resolve(request);
  log::detail("estimated ", estimate.cpu, " s on the CPU, ", kCudaStartSeconds + estimate.gpu,
              " s on a GPU");
  if (kind == Kind::cuda ||
      (kind == Kind::automatic && kCudaStartSeconds + estimate.gpu < estimate.cpu)) {
    try {
      if (kind == Kind::automatic) require_faster_card(request.ordinal, estimate);
      open_gpu(request.ordinal,
               kind == Kind::cuda ? kLeastGpuBytes : kRoomyGpuBytes + estimate.untiled_bytes,
               back_end);
    } catch (const SystemError& error) {
      if (kind == Kind::cuda) {
        throw SystemError("cannot use a GPU: ", error.what(), "; try `device = cpu`");
      }
      log::info("using the CPU, because ", error.what());
    }
  }
  return back_end;
}

void print_back_ends() {
  std::vector<std::string> kernels;
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (is_supported(set)) kernels.emplace_back(name(set));
  }
  std::cout << "cpu: " << counted(usable_cpus(), "thread") << ", " << size_text(usable_memory())
            << "; kernels " << join(kernels, ", ") << '\n';
  try {
    print_gpus();
  } catch (const SystemError& error) {
    std::cout << "cuda: unavailable: " << error.what() << '\n';
  }
}

}  // namespace gpudist
