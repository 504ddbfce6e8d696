#pragma once

#include <algorithm>
#include <span>

#include "core/stopwatch.hpp"
#include "gpudist/problems/hamming.hpp"
#include "neighbours/plan.hpp"
#include "runtime/driver.hpp"

namespace gpudist {

/// Searches one pass of queries against training rows of any number.
///
/// A back end's *scanner* names its result type `Nearest`. It is called in this order, and is done
/// with a block when the call returns:
///   staging(bytes)                 memory to read blocks into, pinned if that speeds up the copy
///   start(queries, row_bytes)      makes room for the pass
///   add_queries(block, first_row)  for each block of queries
///   scan(block, first_row)         for each block of training rows; may return before it is done
///   finish(result)                 waits, and hands over the neighbours
template <class Scanner>
void search(Scanner& scanner, const RowSource& query, const RowSource& train, const Plan& plan,
            std::span<typename Scanner::Nearest> result, Timings& timings) {
  validate_equal_widths(query.row_bytes, train.row_bytes);
  const std::span<std::uint8_t> staging = scanner.staging(
      std::max(staging_bytes(query, plan.block_rows), staging_bytes(train, plan.block_rows)));
  scanner.start(query.rows, query.row_bytes);
  for_each_block(query, plan.block_rows, staging, timings.read,
                 [&](Block block, Index first_row) { scanner.add_queries(block, first_row); });
  for_each_block(train, plan.block_rows, staging, timings.read,
                 [&](Block block, Index first_row) { scanner.scan(block, first_row); });
  scanner.finish(result);
}

}  // namespace gpudist
