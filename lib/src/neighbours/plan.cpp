#include "neighbours/plan.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist {
namespace {

// Larger passes and blocks are no faster, and they delay the first results.
constexpr Index kLargestPass = 256 * kMiB;
constexpr Index kLargestBlock = 8 * kMiB;
// A query's result in the back end and in the driver, its match, and its share of a reverse search.
constexpr Index kBytesBesideQuery = 112;

}  // namespace

// Half is for the pass, a quarter for scratch, and an eighth for the cache. The last eighth holds
// four blocks: two being read or searched, and two for readers that convert or gather rows.
Plan plan_search(Index row_bytes, Index memory_limit) {
  constexpr Index kBlocksInLimit = 32;
  const Index query_bytes = row_bytes + kBytesBesideQuery;
  if (memory_limit < kBlocksInLimit * query_bytes) {
    throw InputError("a memory limit of ", size_text(memory_limit), " is too small for rows of ",
                     counted(row_bytes, "byte"), "; allow at least ",
                     divide_up(kBlocksInLimit * query_bytes, kKiB), "K");
  }
  return {.pass_queries = std::min(memory_limit / 2, kLargestPass) / query_bytes,
          .block_rows = std::min(memory_limit / kBlocksInLimit, kLargestBlock) / row_bytes,
          .scratch_bytes = memory_limit / 4,
          .cache_bytes = std::min(memory_limit / 8, kLargestPass)};
}

}  // namespace gpudist
