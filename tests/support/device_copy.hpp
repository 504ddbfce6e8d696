#pragma once

#if GPUDIST_HAS_CUDA

#include <cuda_runtime_api.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace gpudist::test {

/// An array on the GPU, made as a user of the library would make it.
template <class T>
class DeviceCopy {
 public:
  /// With unspecified values.
  explicit DeviceCopy(std::size_t size) : size_(size) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, size_ * sizeof(T)));
    memory_.reset(memory);
  }
  explicit DeviceCopy(const std::vector<T>& values) : DeviceCopy(values.size()) {
    require(cudaMemcpy(data(), values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::span<T> span() const { return {data(), size_}; }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    require(cudaMemcpy(values.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  T at(std::size_t index) const {
    T value;
    require(cudaMemcpy(&value, data() + index, sizeof(T), cudaMemcpyDeviceToHost));
    return value;
  }

 private:
  static void require(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  }

  std::size_t size_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

}  // namespace gpudist::test

#endif
