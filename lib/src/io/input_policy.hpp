#pragma once

// What the readers allow a file. docs/limits.md and docs/command-line.md state these figures.

#include <algorithm>

#include "gpudist/source.hpp"

namespace gpudist::io {

inline constexpr int kMostNesting = 256;  ///< of HDF5 groups and virtual datasets
inline constexpr Index kMostAxes = 64;    ///< NumPy's own limit
inline constexpr Index kMostNpyHeaderBytes = kMiB;
inline constexpr Index kMostLineBytes = 256 * kMiB;
/// No data vouch for the other side of an empty matrix, and buffers are sized by it.
inline constexpr Index kLongestEmptySide = Index{1} << 20;
/// So much of a file's arrays need not be backed by stored bytes.
inline constexpr Index kFreeBytes = 16 * kMiB;
/// What a cell or a chunk counts as when sizes are judged: it takes memory even if it is empty.
inline constexpr Index kBytesPerPart = kKiB;
/// So much of a reader's memory counts as part of the program.
inline constexpr Index kFreeReaderBytes = 4 * kMiB;

/// Whether an honest file could declare so much and store so little. gzip reaches 1,032 on zeros;
/// without compression, only unwritten parts raise the ratio.
inline bool is_backed(double declared_bytes, Index stored_bytes, bool is_compressed) {
  return declared_bytes <= (is_compressed ? 10'000 : 100) * static_cast<double>(stored_bytes);
}

[[noreturn]] inline void refuse_unbacked(const std::string& name, double declared, Index stored) {
  throw InputError(
      name, " declares ", size_text(static_cast<Index>(std::min(declared, 0x1p62))),
      " but stores only ", size_text(stored),
      "; write it again if it is damaged, or add `trust_sizes` if it is nearly constant");
}

/// The least memory limit under which a reader may hold `bytes`. A job takes most of the limit
/// itself, and may have two inputs, so each reader gets an eighth.
inline Index limit_for_reader(double bytes) {
  return static_cast<Index>(std::clamp(8 * (bytes - kFreeReaderBytes), 0.0, 0x1p62));
}

inline bool may_hold(const InputPolicy& policy, double bytes) {
  return !policy.memory_limit || limit_for_reader(bytes) <= *policy.memory_limit;
}

}  // namespace gpudist::io
