#pragma once

#include <string>

#include "io/files/table_choice.hpp"

namespace gpudist::io {

/// A file, or a dataset or group inside it: `FILE` or `FILE:/path`. `-` is the standard stream.
struct Source {
  std::string file;
  std::string path;  ///< starts with a slash, or is empty
  TableChoice table;

  /// Splits at the first ":/" that is not part of an existing folder's name, so names may hold
  /// colons.
  static Source parse(const std::string& text);

  std::string text() const { return path.empty() ? file : file + ":" + path; }
  bool is_standard_stream() const { return file == "-"; }
};

}  // namespace gpudist::io
