#include "runtime/back_end.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "core/uninitialised.hpp"
#include "gpudist/core/error.hpp"
#include "kernels/runtime/compiler.hpp"
#include "kernels/runtime/memory.hpp"

namespace gpudist {
namespace {

using Device = Context::Device;

constexpr double kCudaStartSeconds = 0.3;  // to open an H100 and to close it again
constexpr double kLongestCallSeconds = 2;  // by an estimate, of which an H100 takes a sixth
constexpr Index kLeastGpuBytes = 64 * kMiB;
/// With less, a job's smallest tile may not fit, so `auto` does not try.
constexpr Index kRoomyGpuBytes = 512 * kMiB;
/// Kernels' code and the rounding of allocations come out of the free memory too.
constexpr Index kReservedGpuBytes = 64 * kMiB;
constexpr const char* kBuiltWithoutCuda = "this gpudist was built without the CUDA Toolkit";

/// The context's device, once a forced kernel has had its say.
Device device_of(const Context& context) {
  if (!context.kernel && !context.instruction_set) return context.device;
  const Device implied = context.kernel ? Device::cuda : Device::cpu;
  if (context.device != Device::automatic && context.device != implied) {
    throw InputError("that `kernel` runs only with `device = ", context.kernel ? "cuda`" : "cpu`");
  }
  return implied;
}

cuda::Context new_gpu(int ordinal) {
  if constexpr (cuda::kBuilt) return cuda::Context(ordinal);
  throw SystemError(kBuiltWithoutCuda);
}

std::string describe_gpu(int ordinal) {
  const cuda::Context gpu = new_gpu(ordinal);
  if constexpr (cuda::kBuilt) {
    const cuda::Device& device = gpu.device();
    std::vector<std::string> kernels;
    for (const cuda::Kernel kernel : cuda::kKernels) {
      if (device.has(kernel)) kernels.emplace_back(name(kernel));
    }
    return concat(device.name, ", sm_", device.capability, ", ", size_text(gpu.free_memory()),
                  " free of ", size_text(device.memory), "; kernels ", join(kernels, ", "));
  }
  return "";
}

}  // namespace

BackEnd::BackEnd(Context& context, Timings& timings)
    : context_(context),
      timings_(timings),
      device_(device_of(context)),
      memory_limit_(context.memory_limit.value_or(usable_memory() / 2)),
      cpu_options_{context.threads, context.instruction_set.value_or(cpu::best_instruction_set())},
      gpu_options_{.kernel = context.kernel, .threads = context.threads} {
  if (memory_limit_ < 1) throw InputError("`memory_limit` must be at least 1");
  validate(cpu_options_);
  describe(cpu_options_, timings);
  if constexpr (cuda::kBuilt) {
    if (context.gpu && context.gpu->device().ordinal != context.ordinal) context.gpu.reset();
  }
  if (must_use_gpu()) start_gpu();
}

void BackEnd::start_gpu() {
  if (device_ == Device::cpu || context_.gpu || starting_.valid()) return;
  starting_ = std::async(std::launch::async, new_gpu, context_.ordinal);
}

const cuda::Context& BackEnd::open_gpu() {
  if (!context_.gpu) context_.gpu = starting_.valid() ? starting_.get() : new_gpu(context_.ordinal);
  return *context_.gpu;
}

void BackEnd::use_gpu(const Estimate& estimate) {
  if constexpr (cuda::kBuilt) {
    // Most cards do float64 at 1/32 or 1/64 of their float32 rate, which shows only once CUDA runs.
    if (!must_use_gpu() && estimate.float64_operations > 0) {
      const cuda::Device card = cuda::describe_device(context_.ordinal);
      log(context_, LogLevel::detail, "estimated ", estimate.on_card(card.float64_rate),
          " s on the ", card.name);
      if (!estimate.favours_card(card.float64_rate)) {
        throw SystemError("the ", card.name, " is slower at float64");
      }
    }
    const Index free = open_gpu().free_memory();
    const Index wanted =
        kReservedGpuBytes +
        (must_use_gpu() ? kLeastGpuBytes : kRoomyGpuBytes + estimate.untiled_bytes);
    if (free < wanted) {
      throw SystemError("the ", open_gpu().device().name, " is full: ", size_text(free),
                        " is free, and the job wants ", size_text(wanted));
    }
    memory_limit_ = std::min(memory_limit_, free - kReservedGpuBytes);
    gpu_ = &context_.gpu.value();
    active_ = gpu_->activate();
  } else {
    throw SystemError(kBuiltWithoutCuda);
  }
}

void BackEnd::choose(const Estimate& estimate, double work, const std::function<void()>& warm_up) {
  const Stopwatch choosing;
  const Timings before = timings_;
  const double on_gpu = (context_.gpu ? 0 : kCudaStartSeconds) + estimate.whole_on_gpu();
  log(context_, LogLevel::detail, "estimated ", estimate.whole_on_cpu(), " s on the CPU, ", on_gpu,
      " s on a GPU");
  if (must_use_gpu() || (device_ == Device::automatic && on_gpu < estimate.whole_on_cpu())) {
    try {
      use_gpu(estimate);
    } catch (const SystemError& error) {
      if (must_use_gpu())
        throw SystemError("cannot use a GPU: ", error.what(), "; try `device = cpu`");
      log(context_, LogLevel::info, "using the CPU, because ", error.what());
    }
  }
  try {
    if (gpu_ != nullptr && warm_up) warm_up();
  } catch (const cuda::CompileError& error) {
    if (must_use_gpu()) throw;
    log(context_, LogLevel::warning, "using the CPU, because ", error.what());
    gpu_ = nullptr;
  }
  timings_ = before;
  has_computed_ = false;
  if constexpr (cuda::kBuilt) {
    if (gpu_ != nullptr)
      std::tie(timings_.device, timings_.kernel) = std::pair(gpu_->device().name, "none");
  }
  if (gpu_ != nullptr)
    fewest_calls_ = 1 + static_cast<Index>(std::min(estimate.gpu / kLongestCallSeconds, 1e9));
  timings_.setup += choosing.seconds();
  limit_scratch(std::min(kGiB, memory_limit_));
  if (!context_.progress) return;
  cpu_options_.progress =
      gpu_options_.progress = [this, work, done = std::make_shared<double>()](double more) {
        heartbeat();
        if ((*done += more) > 0) context_.progress(std::min(*done / work, 1.0));
      };
}

void BackEnd::advance(double work) const {
  if (cpu_options_.progress) cpu_options_.progress(work);
}

void BackEnd::add(const Timings& part) {
  heartbeat();
  // The first part is the largest; later ones are its remainder, or reverse searches.
  if (!std::exchange(has_computed_, true)) {
    timings_.device = part.device;
    timings_.kernel = part.kernel;
  }
  timings_.setup += part.setup;
  timings_.upload += part.upload;
  timings_.compute += part.compute;
  timings_.download += part.download;
}

std::shared_ptr<std::uint8_t> BackEnd::allocate(Index bytes) {
  const PhaseTimer timer(timings_.setup);
  if constexpr (cuda::kBuilt) {
    if (gpu_ != nullptr) return cuda::allocate(*gpu_, bytes);
  }
  const auto memory = std::make_shared<Uninitialised<std::uint8_t>>(bytes);
  return {memory, memory->data()};
}

std::vector<std::string> describe_back_ends() {
  std::vector<std::string> kernels;
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (is_supported(set)) kernels.emplace_back(name(set));
  }
  std::vector lines{concat("cpu: ", counted(usable_cpus(), "thread"), ", ",
                           size_text(usable_memory()), "; kernels ", join(kernels, ", "))};
  int count = 0;
  try {
    if constexpr (cuda::kBuilt) count = cuda::device_count();
    if (count == 0) throw SystemError(kBuiltWithoutCuda);
  } catch (const SystemError& error) {
    lines.push_back(concat("cuda: unavailable: ", error.what()));
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      lines.push_back(concat("cuda:", ordinal, ": ", describe_gpu(ordinal)));
    } catch (const SystemError& error) {
      lines.push_back(concat("cuda:", ordinal, ": unavailable: ", error.what()));
    }
  }
  return lines;
}

}  // namespace gpudist
