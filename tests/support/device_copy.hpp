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
  explicit DeviceCopy(const std::vector<T>& values) : size_(values.size()) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, size_ * sizeof(T)));
    memory_.reset(memory);
    require(cudaMemcpy(memory, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::span<T> span() const { return {data(), size_}; }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    require(cudaMemcpy(values.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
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
