#pragma once

// Compiles kernels at run time, with NVRTC. It needs no GPU.

#include <string>

#include "gpudist/core/error.hpp"

namespace gpudist::cuda {

/// NVRTC is missing, or has failed. The CPU can still do the job.
class CompileError : public SystemError {
 public:
  using SystemError::SystemError;
};

/// Compiles a source that includes nothing, without fusing its arithmetic, for GPUs of `capability`
/// (90 for 9.0). The result is machine code, or PTX if they are newer than NVRTC. It is kept in
/// $XDG_CACHE_HOME/gpudist or ~/.cache/gpudist, if that can be written, and then needs no NVRTC.
///
/// GPUDIST_NVRTC names the library, if it is in none of the usual places.
std::string compile(const std::string& source, int capability);

}  // namespace gpudist::cuda
