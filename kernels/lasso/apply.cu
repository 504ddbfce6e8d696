// Writes all the matrices that are asked for in one pass. A thread keeps a pack of columns and
// takes a few rows of it, so it fetches its groups' values again only where a block ends. The norms
// alone need no weights, and none are read for them.

#include "kernels/lasso/launch.cuh"

namespace gpudist::cuda {
namespace {

using lasso::ApplyJob;
using lasso::quotient;

constexpr int kPackWidth = 4;
constexpr Index kThreadRows = 16;

/// The tile, as rows of `packs` packs. A thread's rows are `step` apart, which makes the threads
/// of a narrow matrix read neighbouring addresses too.
struct Walk {
  Index count;  ///< of elements
  Index packs;
  Index step;
  /// Blocks of whole rows are runs in memory, and labels know no rows. Their tile is walked as rows
  /// of a thread block's width, so that a thread stays within a run.
  bool is_flat;
};

template <class Out, int kWidth, class Value>
__device__ void store_pack(void* matrix, Index at, Value value) {
  if (matrix == nullptr) return;
  Pack<Out, kWidth> pack;
  for (int i = 0; i < kWidth; ++i) pack.values[i] = rounded_to<Out>(value(i));
  *reinterpret_cast<Pack<Out, kWidth>*>(static_cast<Out*>(matrix) + at) = pack;
}

/// Fetches the values for the pack at element `at`, and returns the element from which on the
/// thread's packs need others.
template <int kWidth>
__device__ Index find_values(const ApplyJob& job, const Walk& walk, Index at, Index row,
                             Index column, lasso::GroupValues (&values)[kWidth]) {
  const lasso::Groups& groups = job.groups;
  if (job.input.labels != nullptr) {
    const auto labels = load_pack<kWidth>(job.input.labels + at);
    for (int i = 0; i < kWidth; ++i) values[i] = job.values(labels.values[i]);
    return at;
  }
  const Index tile_start = job.rows.first * groups.columns;
  const Index band = groups.block_rows * groups.columns;
  const Index down = walk.is_flat ? 0 : quotient(job.rows.first + row, groups.block_rows);
  const Index start = walk.is_flat ? tile_start + at : column;
  const Index block = walk.is_flat ? band : groups.block_columns;
  const Index across = quotient(start, block);
  Index group = down * groups.blocks_across + across;
  Index left = (across + 1) * block - start;
  const Index until = walk.is_flat ? at + left - (kWidth - 1) : (down + 1) * band - tile_start;
  values[0] = job.values(group);
  for (int i = 1; i < kWidth; ++i) {
    values[i] = values[i - 1];
    if (i != left) continue;
    values[i] = job.values(++group);
    left += block;
  }
  return until;
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kLassoThreads) apply(ApplyJob job, Walk walk) {
  const Index line = quotient(thread_index(), walk.packs);
  const Index column = (thread_index() - line * walk.packs) * kWidth;
  const Index layer = quotient(line, walk.step);
  Index row = layer * walk.step * kThreadRows + (line - layer * walk.step);
  const Index first = row * walk.packs * kWidth + column;
  const Index stride = walk.step * walk.packs * kWidth;
  const Index end = std::min(first + stride * kThreadRows, walk.count);
  const bool reads = job.gradient != nullptr || job.weights != nullptr;
  const auto fetch = [&](Index at) {
    return reads && at < end ? load_pack<kWidth>(static_cast<const T*>(job.input.weights) + at)
                             : Pack<T, kWidth>{};
  };

  // Two rows ahead, to keep enough loads in flight.
  Pack<T, kWidth> next = fetch(first);
  Pack<T, kWidth> after_next = fetch(first + stride);
  lasso::GroupValues values[kWidth];
  Index known_until = 0;
#pragma unroll 1
  for (Index at = first; at < end; at += stride, row += walk.step) {
    const Pack<T, kWidth> weights = next;
    next = after_next;
    after_next = fetch(at + 2 * stride);
    if (at >= known_until) known_until = find_values(job, walk, at, row, column, values);
    const auto weight = [&](int i) { return static_cast<double>(weights.values[i]); };
    using Derived = lasso::Derived<T>;
    store_pack<Derived, kWidth>(job.broadcast, at, [&](int i) { return values[i].norm; });
    store_pack<Derived, kWidth>(job.gradient, at,
                                [&](int i) { return values[i].gradient(weight(i)); });
    store_pack<T, kWidth>(job.weights, at,
                          [&](int i) { return values[i].shrunk(weight(i), job.l1); });
  }
}

template <class T, int kWidth>
void launch_walk(const ApplyJob& job, Index count, bool is_flat, cudaStream_t stream) {
  const Index packs = is_flat ? kLassoThreads : job.groups.columns / kWidth;
  const Index step = divide_up(kLassoThreads, packs);
  const Index lines = divide_up(count, packs * kWidth * step * kThreadRows) * step;
  launch(apply<T, kWidth>, lines * packs, stream, job, Walk{count, packs, step, is_flat});
}

}  // namespace

void launch_apply(const ApplyJob& job, cudaStream_t stream) {
  const Index count = job.rows.count * job.groups.columns;
  const bool is_flat = job.input.labels != nullptr || job.groups.blocks_across == 1;
  const bool is_packed = (is_flat ? count : job.groups.columns) % kPackWidth == 0 &&
                         is_aligned(job.input.weights) && is_aligned(job.input.labels) &&
                         is_aligned(job.broadcast) && is_aligned(job.gradient) &&
                         is_aligned(job.weights);
  visit_float(job.type, [&](auto zero) {
    using T = decltype(zero);
    is_packed ? launch_walk<T, kPackWidth>(job, count, is_flat, stream)
              : launch_walk<T, 1>(job, count, is_flat, stream);
  });
}

}  // namespace gpudist::cuda
