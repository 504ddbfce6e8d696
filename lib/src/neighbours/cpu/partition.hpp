#pragma once

#include <algorithm>
#include <mutex>
#include <span>
#include <vector>

#include "core/parallel.hpp"
#include "gpudist/context.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cpu {

/// A Hamming task transposes the training rows for itself; this many queries make that about 3%.
inline constexpr Index kTaskQueries = 1024;

/// An upper bound on what any search kernel and its caller hold for each query of a task.
constexpr Index scratch_bytes_per_query(Index row_bytes) { return 9 * row_bytes + 256; }

/// Cuts a search into tasks of `queries` x `rows`, splitting the training set if queries are few.
struct Partition {
  int threads = 1;
  Index queries = 0;
  Index rows = 0;

  Partition(DescriptorRows query, DescriptorRows train, const Options& options);
};

/// Runs `search_part(queries, first, rows, found)` over all of query x train on all threads, and
/// merges what it finds into `nearest`, with the training rows numbered from `first_row`.
template <class Nearest, class SearchPart>
void fold_in_parts(DescriptorRows query, DescriptorRows train, Index first_row,
                   std::span<Nearest> nearest, const Options& options, SearchPart search_part) {
  if (query.rows == 0 || train.rows == 0) return;
  const Partition partition(query, train, options);
  const Index splits = divide_up(train.rows, partition.rows);
  const Index tasks = divide_up(query.rows, partition.queries) * splits;
  std::mutex merging;
  parallel_for(tasks, partition.threads, [&](Index task) {
    const Index first_query = task / splits * partition.queries;
    const Index queries = std::min(partition.queries, query.rows - first_query);
    const Index row = task % splits * partition.rows;
    const Index rows = std::min(partition.rows, train.rows - row);
    std::vector<Nearest> found(queries);
    search_part(query.slice(first_query, queries), row, rows, std::span(found));

    const std::scoped_lock lock(merging);
    for (Index i = 0; i < queries; ++i) nearest[first_query + i].merge(found[i], first_row + row);
    if (options.progress) options.progress(static_cast<double>(queries * rows));
  });
}

}  // namespace gpudist::cpu
