#pragma once

#include "io/files/input_file.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

struct NpyHeader {
  ScalarType type = ScalarType::uint8;
  Shape shape;
  bool is_column_major = false;
  bool is_big_endian = false;
  Index data_offset = 0;
};

/// Reads versions 1 to 3. Refuses a file that holds less or more than its one array.
NpyHeader read_npy_header(const InputFile& file);

}  // namespace gpudist::io
