#pragma once

// What the targets share. A parser may accept its input or throw InputError; all else is a finding.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "gpudist/core/error.hpp"
#include "io/matrices/matrix_source.hpp"

namespace gpudist::fuzz {

inline void require(bool holds) {
  if (!holds) std::abort();
}

template <class Parse>
void accepting_refusal(Parse parse) {
  try {
    parse();
  } catch (const InputError& error) {
    require(*error.what() != '\0');
  }
}

/// A file in memory that holds `bytes` until the next call.
inline Source as_file(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  require(ftruncate(descriptor, 0) == 0);
  require(pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return {concat("/dev/fd/", descriptor), ""};
}

/// Reads every row, the first apart from the others.
inline void read_all(const io::MatrixSource& matrix) {
  const RowSource& rows = matrix.rows;
  require(rows.rows >= 0 && rows.row_bytes == matrix.columns * bytes_of(matrix.type));
  if (rows.rows == 0) return;
  std::vector<std::uint8_t> bytes(rows.rows * rows.row_bytes);
  rows.read(0, 1, bytes.data());
  rows.read(1, rows.rows - 1, bytes.data() + rows.row_bytes);
}

/// Each target defines this.
void parse(std::string_view input);

}  // namespace gpudist::fuzz
