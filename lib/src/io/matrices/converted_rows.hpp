#pragma once

#include <cstdint>
#include <functional>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

using RowConverter = std::function<void(Index row, const std::uint8_t* in, std::uint8_t* out)>;

/// The rows of `source`, each turned into `row_bytes` bytes as it is read.
RowSource converted(const RowSource& source, Index row_bytes, RowConverter convert_row);

}  // namespace gpudist::io
