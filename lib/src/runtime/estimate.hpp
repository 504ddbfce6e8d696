#pragma once

#include <algorithm>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// What one float64 term of an overlap costs a GPU: an H100's 16.7 T operations make 0.83 T terms.
inline constexpr double kOperationsPerOverlapTerm = 20;

/// What a whole job should take on each back end, without CUDA's start-up.
struct Estimate {
  double cpu = 0;                 ///< seconds
  double gpu = 0;                 ///< seconds, on a card whose float64 is fast
  Index untiled_bytes = 0;        ///< what a GPU must hold whatever the memory limit
  double float64_operations = 0;  ///< that a GPU would do

  double uploaded_bytes = 0;
  double written_bytes = 0;  ///< that come from the back end, and are written while it computes

  // Bytes a second.
  static constexpr double kTransferRate = 2e10;
  static constexpr double kWriteRate = 2e9;

  double whole_on_cpu() const { return std::max(cpu, written_bytes / kWriteRate); }
  double whole_on_gpu() const {
    return std::max(gpu, written_bytes / kWriteRate) +
           (uploaded_bytes + written_bytes) / kTransferRate;
  }

  /// The seconds on a card that does `float64_rate` such operations a second.
  double on_card(double float64_rate) const {
    return std::max(gpu, float64_operations / float64_rate);
  }

  bool favours_card(double float64_rate) const { return on_card(float64_rate) < cpu; }
};

}  // namespace gpudist
