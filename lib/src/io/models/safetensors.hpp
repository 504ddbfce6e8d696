#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

struct SafetensorsEntry {
  std::string name;
  std::string dtype;               ///< as the header spells it
  std::optional<ScalarType> type;  ///< empty for types such as F8_E4M3
  Shape shape;
  Index offset = 0;  ///< from the start of the file
  Index bytes = 0;
};

/// The tensors, by name. Refuses a header unless they have the sizes that their shapes call for,
/// and fill the rest of the file without gaps or overlaps.
std::vector<SafetensorsEntry> read_safetensors_header(const InputFile& file);

}  // namespace gpudist::io
