#pragma once

#include <string>

#include "gpudist/source.hpp"

namespace gpudist::io {

/// Where a result goes, and in which format.
struct Destination {
  /// `words` are separated by spaces. A `database` is COLMAP's, and is only added to.
  enum class Format { hdf5, csv, tsv, words, database };

  Format format = Format::csv;
  Source target{"-", ""};
  bool overwrite = false;  ///< whether it may replace data that is no result

  /// The extension decides the format. "" and "-" are CSV on standard output.
  static Destination parse(const std::string& text);
  /// For another program's text file, whose name may end in anything but a binary file's extension.
  static Destination parse_for_words(const std::string& text);
  /// Whether `text` has a group, or the extension of an HDF5 file.
  static bool names_hdf5(const std::string& text);
};

}  // namespace gpudist::io
