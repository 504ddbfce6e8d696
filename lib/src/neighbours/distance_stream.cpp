#include "neighbours/distance_stream.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "gpudist/core/error.hpp"
#include "core/parallel.hpp"
#include "metrics/rounding.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

/// Memory that is not cleared, and so not touched until it is used.
template <class T>
auto uninitialised(Index count) {
  return std::make_unique_for_overwrite<T[]>(count);  // NOLINT(modernize-avoid-c-arrays)
}

/// Reads blocks of a source, and keeps the last.
class BlockReader {
 public:
  BlockReader(const RowSource& source, Index block_rows, Timings& timings)
      : source_(source),
        block_rows_(block_rows),
        timings_(timings),
        bytes_(uninitialised<std::uint8_t>(block_rows * source.row_bytes)) {}

  /// Calls `use(block, first_row)` for each block in turn, from the one that holds `start`.
  template <class Use>
  void for_each(Index start, Use use) {
    for (Index first = start - start % block_rows_; first < source_.rows; first += block_rows_) {
      const Index rows = std::min(block_rows_, source_.rows - first);
      if (first != held_) timed(timings_.read, [&] { source_.read(first, rows, bytes_.get()); });
      held_ = first;
      use(PreparedRows{bytes_.get(), rows, source_.row_bytes}, first);
    }
  }

 private:
  const RowSource& source_;
  Index block_rows_;
  Timings& timings_;
  decltype(uninitialised<std::uint8_t>(0)) bytes_;
  Index held_ = -1;
};

Range queries_of(const DistanceJob& job) { return job.queries.value_or(Range{0, job.query.rows}); }

/// Calls `use(queries, first_query)` for each pass in turn.
template <class Use>
void for_each_pass(const DistanceJob& job, Index pass_queries, Timings& timings, Use use) {
  const Range range = queries_of(job);
  const RowSource source = row_range(job.query, range.first, range.count);
  BlockReader(source, pass_queries, timings).for_each(0, [&](PreparedRows queries, Index first) {
    use(queries, range.first + first);
  });
}

struct Sizes {
  Index pass_queries = 0;
  Index block_rows = 0;
};

Sizes choose_sizes(const DistanceJob& job, Index result_bytes) {
  // Larger passes are no faster, and they delay the first results.
  constexpr Index kLargestPass = 256 * kMiB;
  const Index row_bytes = job.plan.row_bytes();
  const Index query_bytes = row_bytes + result_bytes;
  const Index budget = job.memory_limit / 4 * 3;
  if (budget < query_bytes + row_bytes) {
    throw InputError("a memory limit of ", size_text(job.memory_limit),
                     " is too small for one query and its results; allow at least ",
                     divide_up((query_bytes + row_bytes) * 4 / 3 + 4, kKiB), "K");
  }
  const Index block_bytes = std::min(budget / 2, budget - query_bytes);
  const Index block_rows = std::max<Index>(1, std::min(block_bytes / row_bytes, job.train.rows));
  const Index pass_bytes = std::min(budget - block_rows * row_bytes, kLargestPass);
  return {std::max<Index>(1, std::min(pass_bytes / query_bytes, queries_of(job).count)),
          block_rows};
}

/// The magnitudes that an arithmetic squares safely, and the least result that shows no underflow.
struct SafeRange {
  double least_value;
  double most_value;
  double least_result;
};

template <class T>
bool is_extreme(const T* values, Index columns, SafeRange range) {
  const auto least = static_cast<T>(range.least_value);
  const auto most =
      static_cast<T>(std::min<double>(range.most_value, std::numeric_limits<T>::max()));
  // Without an early exit, this loop vectorises.
  int count = 0;
  for (Index i = 0; i < columns; ++i) {
    const T size = std::abs(values[i]);
    count += (size > 0) & ((size < least) | (size > most));
  }
  return count > 0;
}

/// Arithmetic on a row with extreme values may overflow or underflow, which shows as a result that
/// is tiny or not finite. Those are evaluated again by direct_distance().
template <class T>
void repair_extremes(const PairwiseBlock& tile, int threads) {
  constexpr SafeRange kOfFloat32{metrics::kLeastModerate, metrics::kMostModerate, 0x1p-20};
  constexpr SafeRange kOfFloat64{0x1p-200, 0x1p200, 0x1p-300};
  const metrics::Plan& plan = tile.plan;
  if (!tile.is_single() && !(plan.plain && plan.plain->is_euclidean())) return;
  const SafeRange range = tile.is_single() ? kOfFloat32 : kOfFloat64;
  const auto extreme = [&](const std::uint8_t* row) {
    return plan.type == ScalarType::float32
               ? is_extreme(reinterpret_cast<const float*>(row), plan.columns, range)
               : is_extreme(reinterpret_cast<const double*>(row), plan.columns, range);
  };
  const bool has_extreme_weights = is_extreme(plan.weights.data(), plan.columns, kOfFloat64);
  std::vector<Index> extreme_train;
  for (Index j = 0; j < tile.train.rows; ++j) {
    if (extreme(tile.train.row(j))) extreme_train.push_back(j);
  }
  parallel_for(tile.query.rows, threads, [&](Index i) {
    T* distances = static_cast<T*>(tile.out.data) + i * tile.out.stride;
    const auto repair = [&](Index j) {
      if (std::isfinite(distances[j]) && std::abs(distances[j]) >= range.least_result) return;
      distances[j] = static_cast<T>(direct_distance(plan, tile.query.row(i), tile.train.row(j)));
    };
    if (has_extreme_weights || extreme(tile.query.row(i))) {
      for (Index j = 0; j < tile.train.rows; ++j) repair(j);
    } else {
      std::ranges::for_each(extreme_train, repair);
    }
  });
}

/// Drops from each list its own query or else its last entry, and closes the gaps.
MatrixView<Neighbour> without_self(MatrixView<Neighbour> lists, Index first_query) {
  const MatrixView<Neighbour> shorter{lists.data, lists.rows, lists.columns - 1};
  for (Index i = 0; i < lists.rows; ++i) {
    const Neighbour* from = lists.row(i);
    for (Index rank = 0; rank < shorter.columns; ++rank) {
      if (from->index == first_query + i) ++from;
      shorter.row(i)[rank] = *from++;
    }
  }
  return shorter;
}

}  // namespace

template <class T>
void pairwise(const DistanceJob& job, bool upper_only, const Solver<PairwiseBlock>& solve,
              const PassSink<T>& sink, Timings& timings) {
  constexpr ScalarType kType = sizeof(T) == 4 ? ScalarType::float32 : ScalarType::float64;
  const Index width = job.train.rows;
  Sizes sizes = choose_sizes(job, width * kBytesOf<T>);
  // A pass also computes the lower half of its own square, so thin ones waste less, and keep the
  // shards of the last rows from doing twice their share.
  if (upper_only) sizes.pass_queries = std::min(sizes.pass_queries, std::max(width / 32, kKiB));
  const auto distances = uninitialised<T>(sizes.pass_queries * width);
  BlockReader blocks(job.train, sizes.block_rows, timings);
  for_each_pass(job, sizes.pass_queries, timings, [&](PreparedRows queries, Index first_query) {
    const Index start = upper_only ? first_query : 0;
    blocks.for_each(start, [&](PreparedRows block, Index first_row) {
      const Index skipped = std::max<Index>(0, start - first_row);
      const PairwiseBlock tile{job.plan,
                          queries,
                          block.slice(skipped, block.rows - skipped),
                          {&distances[first_row + skipped], kType, width}};
      solve(tile);
      timed(timings.compute, [&] { repair_extremes<T>(tile, job.threads); });
    });
    sink(first_query, {distances.get(), queries.rows, width});
  });
}

template void pairwise(const DistanceJob&, bool, const Solver<PairwiseBlock>&, const PassSink<float>&,
                       Timings&);
template void pairwise(const DistanceJob&, bool, const Solver<PairwiseBlock>&, const PassSink<double>&,
                       Timings&);

void knn(const DistanceJob& job, Index k, bool exclude_self, const Solver<KnnBlock>& solve,
         const PassSink<Neighbour>& sink, Timings& timings) {
  if (k < 1) throw InputError("k must be at least 1");
  const Index width = std::min(k + (exclude_self ? 1 : 0), job.train.rows);
  const Sizes sizes = choose_sizes(job, width * kBytesOf<Neighbour>);
  std::vector<Neighbour> nearest;
  BlockReader blocks(job.train, sizes.block_rows, timings);
  for_each_pass(job, sizes.pass_queries, timings, [&](PreparedRows queries, Index first_query) {
    nearest.assign(queries.rows * width, {});
    MatrixView<Neighbour> lists{nearest.data(), queries.rows, width};
    blocks.for_each(0, [&](PreparedRows block, Index first_row) {
      solve({job.plan, queries, block, first_row, lists});
    });
    if (exclude_self && width > 0) lists = without_self(lists, first_query);
    sink(first_query, {lists.data, lists.rows, lists.columns});
  });
}

}  // namespace gpudist
