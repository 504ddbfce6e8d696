#pragma once

#include <memory>
#include <string>

#include "gpudist/core/types.hpp"

namespace gpudist::cuda {

/// False in a build without nvcc, where nothing in this namespace is defined: call it only under
/// `if constexpr (cuda::kBuilt)`.
inline constexpr bool kBuilt = GPUDIST_HAS_CUDA;

struct Device {
  int ordinal = 0;
  std::string name;
  int capability = 0;  ///< 90 for compute capability 9.0
  int multiprocessors = 0;
  Index memory = 0;
  double float64_rate = 0;  ///< its peak, in operations a second; a multiply-add is one
};

/// The number of GPUs, at least 1. Throws SystemError, saying why, if there is none to use.
int device_count();

Device describe_device(int ordinal);

/// One GPU, with the buffers that calls on it keep between them. One thread may use it at a time.
///
/// Calls wait for earlier work on CUDA's default stream, and return when their results are ready.
class Context {
 public:
  /// Throws SystemError if that GPU cannot be used.
  explicit Context(int ordinal = 0);

  const Device& device() const;
  Index free_memory() const;

  /// Makes this GPU the calling thread's current one. For the back end's own use.
  struct State;
  State& activate() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace gpudist::cuda
