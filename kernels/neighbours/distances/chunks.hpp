#pragma once

#include <algorithm>

#include "neighbours/distances.hpp"

namespace gpudist::cuda::distances {

/// Calls `use(chunk, first_row)` for consecutive chunks of at most `chunk_rows` rows.
template <class Use>
void for_each_chunk(PreparedRows rows, Index chunk_rows, Use use) {
  for (Index first = 0; first < rows.rows; first += chunk_rows) {
    use(rows.slice(first, std::min(chunk_rows, rows.rows - first)), first);
  }
}

}  // namespace gpudist::cuda::distances
