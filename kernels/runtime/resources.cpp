#include "kernels/runtime/resources.hpp"

#include "gpudist/core/error.hpp"

namespace gpudist::cuda {
namespace {

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

/// Any driver of the toolkit's major release starts, but only one as new as the toolkit compiles
/// its PTX.
[[noreturn]] void refuse_driver(bool has_started) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw SystemError("no NVIDIA driver is installed");
  throw SystemError("the NVIDIA driver is too old: it supports CUDA ", version_text(driver),
                    ", and this build needs one for CUDA ",
                    version_text(has_started ? CUDART_VERSION : CUDART_VERSION / 1000 * 1000));
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that a later launch is not blamed for it
  if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion ||
      status == cudaErrorCallRequiresNewerDriver) {
    refuse_driver(status != cudaErrorInsufficientDriver);
  }
  throw SystemError("could not ", action, ": ", cudaGetErrorString(status));
}

void check_launch() { check(cudaGetLastError(), "launch a GPU kernel"); }

int resident_blocks(const void* kernel, int threads, Index shared_bytes) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes),
        "load a GPU kernel");
  return blocks;
}

bool is_on_device(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "locate an array");
  return attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
}

void* Buffer::reserve_bytes(Index bytes) {
  if (bytes <= bytes_) return memory_.get();
  memory_.reset();
  bytes_ = 0;
  void* memory = nullptr;
  const bool on_device = place_ == Place::device;
  check(on_device ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes),
        concat("reserve ", size_text(bytes), on_device ? " on the GPU" : " of pinned memory"));
  memory_.reset(memory);
  bytes_ = bytes;
  return memory;
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream), "open the GPU");
  stream_.reset(stream);
}

void Stream::wait() const { check(cudaStreamSynchronize(get()), "finish the work on the GPU"); }

void Stream::copy_bytes(void* to, const void* from, Index bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "copy to or from the GPU");
}

Event::Event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "open the GPU");
  event_.reset(event);
}

void Event::record(const Stream& stream) {
  check(cudaEventRecord(event_.get(), stream.get()), "queue work on the GPU");
}

double Event::seconds_since(const Event& earlier) const {
  check(cudaEventSynchronize(event_.get()), "finish the work on the GPU");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()), "time the GPU");
  return 1e-3 * milliseconds;
}

}  // namespace gpudist::cuda
