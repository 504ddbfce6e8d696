#pragma once

// How far the readers trust a file. docs/limits.md states these figures.

#include <functional>
#include <optional>
#include <string>

#include "gpudist/core/types.hpp"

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

struct InputPolicy {
  /// Whether HDF5's external links, external storage and virtual datasets are read. They can name
  /// any file that the user may read.
  bool follows_external = false;
  bool trusts_sizes = false;  ///< switches require_backed() off
  /// The user's cap on memory. A reader stays within it, or refuses its input.
  std::optional<Index> memory_limit;
  /// Hears what a reader leaves out because it is plainly not data.
  std::function<void(const std::string& remark)> remark = [](const std::string&) {};
};

/// The policy of the whole process, like its logging. Set it before any file is opened.
InputPolicy& input_policy();

/// Whether an honest file could declare so much and store so little.
bool is_backed(double declared_bytes, Index stored_bytes, bool is_compressed);

/// Refuses `name` if it is not, and declares more than kFreeBytes.
void require_backed(const std::string& name, double declared_bytes, Index stored_bytes,
                    bool is_compressed);

}  // namespace gpudist::io
