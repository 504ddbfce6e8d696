#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "gpudist/core/integers.hpp"
#include "gpudist/core/timings.hpp"

namespace gpudist::cuda {

/// The instructions that a search computes its products with.
enum class Kernel {
  wgmma,    ///< Hopper's asynchronous tensor cores
  mma,      ///< the tensor cores of sm_80 and later
  mma75,    ///< the tensor cores of any GPU; not for match2nn's Hamming search
  popcount  ///< any GPU; for that search only
};

inline constexpr std::array kKernels{Kernel::wgmma, Kernel::mma, Kernel::mma75, Kernel::popcount};

constexpr std::string_view name(Kernel kernel) {
  constexpr std::array kNames{"wgmma", "mma", "mma75", "popcount"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

/// How to run a job. None of these changes a result.
struct Options {
  std::optional<Kernel> kernel;  ///< empty for the fastest that suits the GPU and the job
  Index scratch_bytes = kGiB;    ///< a cap on partial results and repacked rows
  Progress progress;
};

}  // namespace gpudist::cuda
