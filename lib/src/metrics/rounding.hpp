#pragma once

#include "metrics/plan.hpp"

namespace gpudist::metrics {

/// Values of these magnitudes, and their differences, lie within 2^-40 to 2^40.
inline constexpr double kLeastModerate = 0x1p-17;
inline constexpr double kMostModerate = 0x1p39;

/// Whether float32 arithmetic keeps the stated error on rows whose values are 0 or moderate: it
/// does if no rounded values can cancel, and no product can leave the range.
bool suits_float32(const Plan& plan);

}  // namespace gpudist::metrics
