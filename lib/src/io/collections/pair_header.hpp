#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

/// The header of a list of pairs. Its two columns of names are listed with the query's first.
struct PairHeader {
  std::array<std::string, 2> titles;
  std::array<Index, 2> places{};
  Index width = 2;
  char delimiter = ' ';
  bool has_roles = false;  ///< query and train; img1 and img2 could as well be images
};

/// Empty unless two of the line's cells are titles such as query and train, or image_a and image_b.
std::optional<PairHeader> pair_header(std::string_view line);

}  // namespace gpudist::io
