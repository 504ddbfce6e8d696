#pragma once

#include <optional>
#include <string>

#include "io/files/input_file.hpp"

namespace gpudist::io {

/// What precedes each variable of a MAT v4 file, which has no signature.
struct Mat4Header {
  enum class Kind { numbers, text, sparse };

  std::string name;
  Kind kind = Kind::numbers;
  ScalarType stored_type = ScalarType::float64;
  Index rows = 0;
  Index columns = 0;
  bool is_complex = false;
  bool is_big_endian = false;
  Index data_offset = 0;
};

/// Empty unless such a header starts at `offset`.
std::optional<Mat4Header> read_mat4_header(const InputFile& file, Index offset);

}  // namespace gpudist::io
