#pragma once

#include <cstdint>
#include <functional>

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// Rows of equal size that can be fetched a block at a time, so that they need not fit in memory.
struct RowSource {
  Index rows = 0;
  Index row_bytes = 0;
  /// Fills `out` with rows `first` to `first + count - 1`. One thread calls it at a time.
  std::function<void(Index first, Index count, std::uint8_t* out)> read;
};

}  // namespace gpudist
