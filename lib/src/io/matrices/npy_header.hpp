#pragma once

#include <functional>
#include <string>

#include "io/files/input_file.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

struct NpyHeader {
  ScalarType type = ScalarType::uint8;
  Shape shape;
  bool is_column_major = false;
  bool is_big_endian = false;
  Index data_offset = 0;
  Index data_end = 0;
};

/// Reads versions 1 to 3 from the start of an array of `size` bytes, and refuses one that is cut
/// short. `head` gives up to so many of its first bytes.
NpyHeader parse_npy_header(const std::string& name, Index size,
                           const std::function<std::string(Index count)>& head);

/// Also refuses a file that holds more than its one array.
NpyHeader read_npy_header(const InputFile& file);

}  // namespace gpudist::io
