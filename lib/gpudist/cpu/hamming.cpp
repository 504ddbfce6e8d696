#include "gpudist/cpu/hamming.hpp"

#include <algorithm>
#include <mutex>

#include "gpudist/core/parallel.hpp"
#include "gpudist/cpu/hamming_kernel.hpp"

namespace gpudist::cpu {
namespace {

// Each task transposes the training rows for itself; this many queries make that about 3%.
constexpr Index kTaskQueries = 1024;
// Less work than this, in bytes compared, does not repay waking a thread.
constexpr double kBytesPerThread = 4e6;
// Enough tasks for threads of unequal speed to end together.
constexpr Index kTasksPerThread = 4;

/// Cuts a search into tasks of `queries` x `rows`, splitting the training set if queries are few.
struct Partition {
  int threads = 1;
  Index queries = 0;
  Index rows = 0;

  Partition(const HammingSearch& search, const Options& options) {
    const double bytes =
        static_cast<double>(search.query.rows) * static_cast<double>(search.train.size());
    threads = static_cast<int>(std::clamp<double>(bytes / kBytesPerThread, 1, options.threads));
    const Index affordable =
        options.scratch_bytes / threads / scratch_bytes_per_query(search.query.columns);
    const Index wanted_tasks = threads == 1 ? 1 : threads * kTasksPerThread;
    Index chunks = divide_up(search.query.rows, std::clamp<Index>(affordable, 1, kTaskQueries));
    // Short training ranges spend their time on early leaders, so split those last.
    const Index most_splits = divide_up(search.train.rows, 8 * kSlicedTileRows);
    const Index splits = std::min(divide_up(wanted_tasks, chunks), most_splits);
    chunks = std::max(chunks, divide_up(threads, splits));
    queries = divide_up(search.query.rows, chunks);
    rows = round_up(divide_up(search.train.rows, splits), kSlicedTileRows);
  }
};

/// Merges the neighbours among `search.train`, whose rows are numbered from `first_row`, into
/// `nearest`.
void fold(const HammingSearch& search, Index first_row, std::span<TwoNearest> nearest,
          const Options& options) {
  if (search.query.rows == 0 || search.train.rows == 0) return;
  const HammingKernel kernel = hamming_kernel(options.instruction_set);
  const Partition partition(search, options);
  const Index splits = divide_up(search.train.rows, partition.rows);
  const Index tasks = divide_up(search.query.rows, partition.queries) * splits;
  std::mutex merging;
  parallel_for(tasks, partition.threads, [&](Index task) {
    const Index query = task / splits * partition.queries;
    const Index row = task % splits * partition.rows;
    const HammingSearch part{
        search.query.slice(query, std::min(partition.queries, search.query.rows - query)),
        search.train.slice(row, std::min(partition.rows, search.train.rows - row))};
    std::vector<TwoNearest> found(part.query.rows);
    kernel(part, found.data());

    const std::scoped_lock lock(merging);
    for (Index i = 0; i < part.query.rows; ++i) nearest[query + i].merge(found[i], first_row + row);
    if (options.progress) options.progress(static_cast<double>(part.query.rows * part.train.rows));
  });
}

void describe(const Options& options, Timings& timings) {
  timings.device = "cpu";
  timings.kernel = name(options.instruction_set);
}

}  // namespace

Timings solve(const HammingSearch& search, std::span<TwoNearest> result, const Options& options) {
  validate(search, std::ssize(result));
  validate(options);
  const Stopwatch stopwatch;
  std::ranges::fill(result, TwoNearest{});
  fold(search, 0, result, options);
  Timings timings;
  describe(options, timings);
  timings.compute = timings.total = stopwatch.seconds();
  return timings;
}

double estimated_hamming_rate(Index row_bytes) {
  // Bytes compared a second by one hardware thread, in the order of InstructionSet.
  constexpr std::array kBytesPerSecond{1.6e11, 1.6e11, 6e10, 2e10};
  return usable_cpus() * kBytesPerSecond.at(static_cast<std::size_t>(best_instruction_set())) /
         static_cast<double>(std::max<Index>(row_bytes, 16));
}

HammingScanner::HammingScanner(Options options, Timings& timings)
    : options_(std::move(options)), timings_(timings) {
  validate(options_);
  describe(options_, timings_);
}

std::span<std::uint8_t> HammingScanner::staging(Index bytes) {
  const PhaseTimer timer(timings_.setup);
  if (std::ssize(staging_) < bytes) staging_ = std::vector<std::uint8_t>(bytes);
  return staging_;
}

void HammingScanner::start(Index queries, Index row_bytes) {
  const PhaseTimer timer(timings_.setup);
  queries_.resize(queries * row_bytes);
  nearest_.assign(queries, TwoNearest{});
}

void HammingScanner::add_queries(BitRows block, Index first_row) {
  const PhaseTimer timer(timings_.compute);
  std::copy_n(block.data, block.size(), queries_.data() + first_row * block.columns);
}

void HammingScanner::scan(BitRows block, Index first_row) {
  const PhaseTimer timer(timings_.compute);
  fold({{queries_.data(), std::ssize(nearest_), block.columns}, block}, first_row, nearest_,
       options_);
}

void HammingScanner::finish(std::span<TwoNearest> result) {
  const PhaseTimer timer(timings_.compute);
  std::ranges::copy(nearest_, result.begin());
}

}  // namespace gpudist::cpu
