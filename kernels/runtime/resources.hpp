#pragma once

// Owners of CUDA's resources. Private to the back end, since it names CUDA's types.

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

#include "gpudist/core/types.hpp"

namespace gpudist::cuda {

/// Throws SystemError "could not <action>: <cause>" unless the call succeeded.
void check(cudaError_t status, std::string_view action);

/// Checks the kernel launch just made.
void check_launch();

/// The blocks of a kernel that one multiprocessor runs at once.
int resident_blocks(const void* kernel, int threads, Index shared_bytes = 0);

bool is_on_device(const void* pointer);

/// Memory that grows on demand, losing its contents, and is otherwise kept for the next call.
class Buffer {
 public:
  enum class Place { device, pinned_host };

  Buffer() : Buffer(Place::device) {}
  explicit Buffer(Place place)
      : place_(place), memory_(nullptr, place == Place::device ? cudaFree : cudaFreeHost) {}

  template <class T>
  T* reserve(Index count) {
    return static_cast<T*>(reserve_bytes(count * kBytesOf<T>));
  }

 private:
  void* reserve_bytes(Index bytes);

  Place place_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_;
  Index bytes_ = 0;
};

class Stream {
 public:
  Stream();
  /// Stands for a stream that the caller keeps.
  explicit Stream(cudaStream_t borrowed)
      : stream_(borrowed, [](cudaStream_t /*stream*/) { return cudaSuccess; }) {}

  cudaStream_t get() const { return stream_.get(); }
  void wait() const;

  /// Queues a copy between any two places.
  template <class T>
  void copy(T* to, const T* from, Index count) const {
    copy_bytes(to, from, count * kBytesOf<T>);
  }

  /// Queues the setting of every byte of an array on the device.
  template <class T>
  void fill_bytes(T* values, int byte, Index count) const {
    if (count == 0) return;
    check(cudaMemsetAsync(values, byte, count * sizeof(T), get()), "queue work on the GPU");
  }

  /// `values` if it is on the device already, else a copy of it in `buffer`.
  template <class T>
  const T* on_device(const T* values, Index count, Buffer& buffer) const {
    if (count == 0 || is_on_device(values)) return values;
    T* uploaded = buffer.reserve<T>(count);
    copy(uploaded, values, count);
    return uploaded;
  }

 private:
  void copy_bytes(void* to, const void* from, Index bytes) const;

  std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream_{nullptr, cudaStreamDestroy};
};

/// A point in a stream, on the GPU's clock.
class Event {
 public:
  Event();

  void record(const Stream& stream);
  /// Waits for this event.
  double seconds_since(const Event& earlier) const;

 private:
  std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> event_{nullptr, cudaEventDestroy};
};

}  // namespace gpudist::cuda
