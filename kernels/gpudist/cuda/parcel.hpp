#pragma once

#include <algorithm>

#include "gpudist/cuda/runtime.hpp"

namespace gpudist::cuda {

/// Takes several small host arrays to the device in one copy, which costs little more than any one
/// of them would. Wait for the stream before starting the next.
class Parcel {
 public:
  /// Room for `bytes` in up to kMostArrays arrays.
  void start(Index bytes) {
    const Index padded = bytes + kMostArrays * kAlignment;
    host_ = host_buffer_.reserve<std::byte>(padded);
    device_ = device_buffer_.reserve<std::byte>(padded);
    used_ = 0;
  }

  /// Where the values will be, once sent.
  template <class T>
  T* add(const T* values, Index count) {
    std::copy_n(reinterpret_cast<const std::byte*>(values), count * kBytesOf<T>, host_ + used_);
    T* destination = reinterpret_cast<T*>(device_ + used_);
    used_ += round_up(count * kBytesOf<T>, kAlignment);
    return destination;
  }

  void send(const Stream& stream) const;

 private:
  static constexpr Index kMostArrays = 16;
  static constexpr Index kAlignment = 16;

  Buffer host_buffer_{Buffer::Place::pinned_host};
  Buffer device_buffer_;
  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;
  Index used_ = 0;
};

}  // namespace gpudist::cuda
