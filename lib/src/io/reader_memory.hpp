#pragma once

// A job takes most of the memory limit itself, and may have two inputs, so each reader gets an
// eighth. docs/command-line.md states these figures.

#include <algorithm>

#include "io/input_policy.hpp"

namespace gpudist::io {

/// So much counts as part of the program.
inline constexpr Index kFreeReaderBytes = 4 * kMiB;

/// The least memory limit under which a reader may hold `bytes`.
inline Index limit_for_reader(double bytes) {
  return static_cast<Index>(std::clamp(8 * (bytes - kFreeReaderBytes), 0.0, 0x1p62));
}

inline bool reader_may_hold(double bytes) {
  const std::optional<Index> limit = input_policy().memory_limit;
  return !limit || limit_for_reader(bytes) <= *limit;
}

}  // namespace gpudist::io
