#include "kernels/neighbours/hamming/fold.hpp"

#include <algorithm>
#include <limits>

#include "gpudist/core/error.hpp"
#include "kernels/neighbours/hamming/scan.hpp"

namespace gpudist::cuda::hamming {
namespace {

// With fewer queries, most of a wgmma block idles, and packing the rows is not repaid.
constexpr Index kFewestWgmmaQueries = 400;
// Of all queries against all rows. Less does not repay the several launches of the general scan.
constexpr Index kLeastScannedBytes = 64 * kGiB;
// One warp merges a query's splits.
constexpr Index kMostSplits = 8192;

struct Scratch {
  Buffer padded_queries;
  Buffer padded_train;
  Buffer packed_train;
  Buffer leaders;
};

ScanKernel describe(Kernel kernel, int steps) {
  if (kernel == Kernel::wgmma) return wgmma_scan(steps);
  return kernel == Kernel::mma ? mma_scan(steps) : popcount_scan(steps);
}

/// The split length that ends soonest, given that workers run in waves that fill the GPU.
Index plan_split_rows(const ScanKernel& kernel, const Device& device, Index queries, Index rows,
                      Index most_splits) {
  const Index capacity = Index{kernel.workers_per_multiprocessor} * device.multiprocessors;
  const Index workers_per_split = divide_up(queries, kernel.worker_queries);
  Index best_rows = 0;
  Index best_time = std::numeric_limits<Index>::max();
  // The candidates are the most splits that fit in each number of waves.
  const Index fewest_waves = divide_up(workers_per_split, capacity);
  for (Index waves = fewest_waves; waves <= 8 * fewest_waves; waves += divide_up(fewest_waves, 4)) {
    const Index splits = std::min(waves * capacity / workers_per_split, most_splits);
    const Index split_rows = round_up(divide_up(rows, splits), kernel.row_multiple);
    const Index workers = workers_per_split * divide_up(rows, split_rows);
    const Index time = divide_up(workers, capacity) * (split_rows + kernel.overhead_rows);
    if (time < best_time) {
      best_time = time;
      best_rows = split_rows;
    }
  }
  return best_rows;
}

}  // namespace

std::optional<Kernel> choose_kernel(const Device& device, const Options& options,
                                    const HammingSearch& search) {
  if (options.kernel && !device.has(*options.kernel)) {
    throw SystemError("the ", device.name, " cannot run the ", name(*options.kernel), " kernel");
  }
  // GPUs after Hopper only emulate 1-bit products.
  const bool has_bits = device.capability >= 80 && device.capability <= 90;
  const bool has_many = search.query.rows >= kFewestWgmmaQueries;
  const bool is_narrow = search.query.columns <= Index{kMaxWgmmaSteps} * kStepBytes;
  const bool is_large = has_many && search.query.rows * search.train.size() >= kLeastScannedBytes;
  Kernel kernel = has_bits ? Kernel::mma : is_large ? Kernel::mma75 : Kernel::popcount;
  if (has_many && device.has(Kernel::wgmma) && (is_narrow || is_large)) kernel = Kernel::wgmma;
  kernel = options.kernel.value_or(kernel);
  const bool is_scanned = kernel == Kernel::wgmma ? !is_narrow
                          : kernel == Kernel::mma ? is_large && !is_narrow
                                                  : kernel == Kernel::mma75;
  return is_scanned ? std::nullopt : std::optional(kernel);
}

void fold(Context::State& context, const HammingSearch& search, Index first_row,
          TwoNearest* nearest, Kernel kernel, Index scratch_bytes) {
  const auto& [query, train] = search;
  auto& scratch = context.keep<Scratch>();
  const Index padded_bytes = round_up(query.columns, kStepBytes);
  const ScanKernel scan = describe(kernel, static_cast<int>(padded_bytes / kStepBytes));
  // Each scratch buffer gets a quarter of the allowance.
  const Index share = scratch_bytes / 4;
  const Index chunk_rows = std::clamp<Index>(share / padded_bytes, 1, kMaxScanRows);

  for (Index q = 0; q < query.rows; q += chunk_rows) {
    ScanJob job;
    job.query = pad(query.slice(q, std::min(chunk_rows, query.rows - q)), scratch.padded_queries,
                    context.stream);
    const Index most_splits =
        std::clamp<Index>(share / (job.query.rows * kBytesOf<Leaders>), 1, kMostSplits);
    for (Index t = 0; t < train.rows; t += chunk_rows) {
      job.train = pad(train.slice(t, std::min(chunk_rows, train.rows - t)), scratch.padded_train,
                      context.stream);
      job.split_rows = static_cast<int>(
          plan_split_rows(scan, context.device, job.query.rows, job.train.rows, most_splits));
      job.splits = static_cast<int>(divide_up(job.train.rows, job.split_rows));
      job.leaders = scratch.leaders.reserve<Leaders>(Index{job.query.rows} * job.splits);
      scan.launch(job, scratch.packed_train, context.stream);
      finish(job, first_row + t, nearest + q, context.stream);
    }
  }
}

}  // namespace gpudist::cuda::hamming
