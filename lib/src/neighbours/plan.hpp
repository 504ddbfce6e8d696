#pragma once

#include "gpudist/core/types.hpp"

namespace gpudist {

/// How a search divides its memory. Queries are held a *pass* at a time, and in each pass the
/// training rows stream by in *blocks*. A job that fits is one pass of one block.
struct Plan {
  Index pass_queries = 0;
  Index block_rows = 0;
  Index scratch_bytes = 0;  ///< for the back end's own use
  Index cache_bytes = 0;    ///< for remembering reverse searches between passes
};

/// Keeps the host and the device each within `memory_limit`. Throws InputError if that is too small
/// for even one row.
Plan plan_search(Index row_bytes, Index memory_limit);

}  // namespace gpudist
