#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_dataset.hpp"

namespace gpudist::io {

/// A dataset, or all that a .npy or CSV file holds.
struct ArraySummary {
  Source source;
  DatasetInfo info;
  bool is_stored = true;  ///< false if it declares far more than the file holds
  std::string verdict;    ///< of a model's tensor: its role, its output axis, and what showed them
};

/// What a file, or a group in it, holds.
struct FileSummary {
  Source source;
  InputFile file;
  std::vector<std::string> notes;  ///< a table's header, the subcommand that wrote a result
  std::vector<ArraySummary> arrays;
  bool is_result = false;       ///< gpudist wrote all of it
  std::optional<Source> part;   ///< a result in it that a shard wrote
  bool has_unreadable = false;  ///< arrays that are not stored, or lie in other files
  bool holds_points = false;
  bool holds_two_sides = false;
  bool holds_particles = false;  ///< a collection of several sets
  bool needs_sigma = false;      ///< the points' uncertainties are missing or unsound
  bool holds_images = false;     ///< the descriptors of several
  bool is_index = false;         ///< of a sharded model
  bool is_model = false;         ///< the arrays have verdicts
  bool has_readable_weights = false;
  std::optional<std::string> advice;  ///< for a model in a format that is not read
};

FileSummary summarise(const Source& source);

}  // namespace gpudist::io
