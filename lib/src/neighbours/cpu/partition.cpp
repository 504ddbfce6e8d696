#include "neighbours/cpu/partition.hpp"

#include "neighbours/cpu/descriptors.hpp"

namespace gpudist::cpu {
namespace {

// Less work than this, in bytes compared, does not repay waking a thread.
constexpr double kBytesPerThread = 4e6;
// Enough tasks for threads of unequal speed to end together.
constexpr Index kTasksPerThread = 4;

}  // namespace

Partition::Partition(DescriptorRows query, DescriptorRows train, const Options& options) {
  const double bytes = static_cast<double>(query.rows) * static_cast<double>(train.size());
  threads = static_cast<int>(std::clamp<double>(bytes / kBytesPerThread, 1, options.threads));
  const Index affordable = options.scratch_bytes / threads / scratch_bytes_per_query(query.columns);
  const Index wanted_tasks = threads == 1 ? 1 : threads * kTasksPerThread;
  Index chunks = divide_up(query.rows, std::clamp<Index>(affordable, 1, kTaskQueries));
  // Short training ranges spend their time on early leaders, so split those last.
  const Index most_splits = divide_up(train.rows, 8 * kSlicedTileRows);
  const Index splits = std::min(divide_up(wanted_tasks, chunks), most_splits);
  chunks = std::max(chunks, divide_up(threads, splits));
  queries = divide_up(query.rows, chunks);
  rows = round_up(divide_up(train.rows, splits), kSlicedTileRows);
}

}  // namespace gpudist::cpu
