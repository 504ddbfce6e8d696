#include "gpudist/context.hpp"

#include <cuda.h>
#include <unistd.h>

#include "gpudist/core/error.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda {
namespace {

double float64_rate_of(const cudaDeviceProp& properties, int ordinal) {
  int kilohertz = 0;
  int ratio = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, ordinal), "query the GPU");
  check(cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal),
        "query the GPU");
  const int float32_lanes = 10 * properties.major + properties.minor <= 80 ? 64 : 128;
  return 1e3 * kilohertz * properties.multiProcessorCount * float32_lanes / ratio;
}

/// The runtime has no way to leave a thread without a current GPU, so these come from the driver.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "start CUDA");
  return reinterpret_cast<Function*>(function);
}

void check_driver(CUresult status) { check(static_cast<cudaError_t>(status), "open the GPU"); }

/// Makes a context current until the result is destroyed.
template <class T>
std::shared_ptr<T> pushed(void* context, T* held) {
  static auto* const push = driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  static auto* const pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
  if (push(static_cast<CUcontext>(context)) != CUDA_SUCCESS) return {held, [](T*) {}};
  return {held, [](T*) { pop(nullptr); }};
}

}  // namespace

int device_count() {
  // CUDA's state does not survive a fork, and using it may hang.
  static const pid_t starter = getpid();
  if (getpid() != starter)
    throw SystemError("this process was forked from one that had started CUDA");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    throw SystemError("the NVIDIA driver shows no GPU (is CUDA_VISIBLE_DEVICES set?)");
  }
  check(status, "start CUDA");
  return count;
}

Device describe_device(int ordinal) {
  if (const int count = device_count(); ordinal < 0 || ordinal >= count) {
    throw SystemError("there is no GPU ", ordinal, ": this machine shows ", counted(count, "GPU"),
                      ", numbered from 0");
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "query the GPU");
  return {ordinal,
          properties.name,
          10 * properties.major + properties.minor,
          properties.multiProcessorCount,
          static_cast<Index>(properties.totalGlobalMem),
          float64_rate_of(properties, ordinal)};
}

Context::Context(int ordinal) {
  constexpr int kOldestCapability = 75;
  Device device = describe_device(ordinal);
  if (device.capability < kOldestCapability) {
    throw SystemError("the ", device.name, " is too old: compute capability 7.5 is the lowest");
  }
  // The primary context, which the host program's runtime uses too.
  CUdevice card = 0;
  CUcontext primary = nullptr;
  check_driver(driver_function<decltype(cuDeviceGet)>("cuDeviceGet")(&card, ordinal));
  check_driver(driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain")(
      &primary, card));
  const auto current = pushed(primary, this);
  state_.reset(new State{std::move(device), primary}, [](State* state) {
    const auto for_its_buffers = pushed(state->primary, state);
    delete state;
  });
}

const Device& Context::device() const { return state_->device; }

Index Context::free_memory() const {
  const auto current = activate();
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "query the GPU's memory");
  return static_cast<Index>(free);
}

std::shared_ptr<Context::State> Context::activate() const {
  return pushed(state_->primary, state_.get());
}

}  // namespace gpudist::cuda
