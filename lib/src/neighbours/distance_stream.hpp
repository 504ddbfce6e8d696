#pragma once

#include <functional>
#include <optional>

#include "gpudist/core/types.hpp"
#include "core/stopwatch.hpp"
#include "neighbours/distances.hpp"

namespace gpudist {

/// Two sets of prepared rows. Queries are held a pass at a time, and in each pass the training rows
/// stream by in blocks; if they fit, they are one block, read once.
struct DistanceJob {
  const metrics::Plan& plan;
  RowSource query;
  RowSource train;
  /// Three quarters are for the blocks and the results of a pass, the rest for the back end.
  Index memory_limit = 0;
  int threads = 1;
  std::optional<Range> queries;  ///< only these; they keep their numbers
};

/// A back end. It adds its own time to the timings.
template <class Problem>
using Solver = std::function<void(const Problem&)>;

/// Receives the results of consecutive queries, a row each.
template <class T>
using PassSink = std::function<void(Index first_query, MatrixView<const T> rows)>;

/// The whole matrix, as float or double. With `upper_only`, entries on and below the diagonal may
/// be left unset.
template <class T>
void pairwise(const DistanceJob& job, bool upper_only, const Solver<PairwiseBlock>& solve,
              const PassSink<T>& sink, Timings& timings);

/// The `k` nearest of each query, or all if there are fewer. With `exclude_self`, query i does not
/// list training row i.
void knn(const DistanceJob& job, Index k, bool exclude_self, const Solver<KnnBlock>& solve,
         const PassSink<Neighbour>& sink, Timings& timings);

}  // namespace gpudist
