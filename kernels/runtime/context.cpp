#include "gpudist/context.hpp"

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

}  // namespace

int device_count() {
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
  check(cudaSetDevice(ordinal), "open the GPU");
  state_ = std::make_shared<State>();
  state_->device = std::move(device);
}

const Device& Context::device() const { return state_->device; }

Index Context::free_memory() const {
  activate();
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "query the GPU's memory");
  return static_cast<Index>(free);
}

Context::State& Context::activate() const {
  check(cudaSetDevice(state_->device.ordinal), "select the GPU");
  return *state_;
}

}  // namespace gpudist::cuda
