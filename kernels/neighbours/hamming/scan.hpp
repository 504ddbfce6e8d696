#pragma once

// The two steps of a Hamming search on the GPU.
//
// A *scan* cuts the training rows into splits, and each split into groups that never straddle an
// aligned window of kWindowRows. For each query and split it reports the nearest row of the two
// best groups, which needs no bookkeeping per row. The true nearest row is the first of these; the
// runner-up is the second, or shares the first's window, so *finishing* rescans that one window.

#include <cstdint>

#include "gpudist/problems/hamming.hpp"
#include "kernels/runtime/resources.hpp"

namespace gpudist::cuda::hamming {

inline constexpr int kWindowRows = 32;

/// Rows are padded with zeros to whole steps, the depth of one 1-bit tensor-core instruction.
inline constexpr int kStepBytes = 32;

/// Lets kernels number rows in 32 bits, and wgmma's scan its groups in 16.
inline constexpr Index kMaxScanRows = Index{1} << 22;

/// Rows of whole steps on the device, aligned to 16 bytes.
struct PaddedRows {
  const std::uint8_t* data = nullptr;
  int rows = 0;
  int steps = 0;

  template <class Word>
  GPUDIST_HOST_DEVICE const Word* row(int index) const {
    return reinterpret_cast<const Word*>(data + Index{index} * steps * kStepBytes);
  }
  /// Row `index`, or the last row if there is no such row.
  template <class Word>
  GPUDIST_HOST_DEVICE const Word* row_or_last(int index) const {
    return row<Word>(index < rows ? index : rows - 1);
  }
};

/// The two smallest keys seen. A key is a rank above a row, so keys order by (distance, row); the
/// rank is the distance plus anything that is constant for the query.
struct alignas(16) Leaders {
  using Key = std::uint64_t;
  static constexpr Key kNone = ~Key{0};

  Key first = kNone;
  Key second = kNone;

  GPUDIST_HOST_DEVICE static Key key(unsigned rank, unsigned row) { return Key{rank} << 32 | row; }
  GPUDIST_HOST_DEVICE static unsigned rank_of(Key key) { return key >> 32; }
  GPUDIST_HOST_DEVICE static unsigned row_of(Key key) { return key & 0xFFFFFFFF; }

  GPUDIST_HOST_DEVICE void offer(Key key) {
    const Key loser = key < first ? first : key;
    first = key < first ? key : first;
    second = loser < second ? loser : second;
  }
};

struct ScanJob {
  PaddedRows query;
  PaddedRows train;
  int splits = 0;
  int split_rows = 0;          ///< a multiple of the kernel's `row_multiple`
  Leaders* leaders = nullptr;  ///< queries x splits
};

/// A scan kernel for one width, as the planner sees it. A *worker* (a block, a warp or a thread)
/// searches one split for some queries.
struct ScanKernel {
  int worker_queries = 0;
  int workers_per_multiprocessor = 0;
  int row_multiple = 0;
  int overhead_rows = 0;  ///< starting a worker and merging its result, as time to scan rows
  /// `packed` is there for a kernel that rearranges the training rows first.
  void (*launch)(const ScanJob& job, Buffer& packed, const Stream& stream) = nullptr;
};

ScanKernel popcount_scan(int steps);
ScanKernel mma_scan(int steps);
ScanKernel wgmma_scan(int steps);

/// Wider queries do not fit in registers, nor their scores in 16 bits.
inline constexpr int kMaxWgmmaSteps = 4;

/// Turns a scan's leaders into neighbours, numbered from `first_row`, and merges them into
/// `nearest`.
void finish(const ScanJob& job, Index first_row, TwoNearest* nearest, const Stream& stream);

/// `rows`, which are on the device, as they are if they suit a scan, or else copied to `buffer`.
PaddedRows pad(BitRows rows, Buffer& buffer, const Stream& stream);

}  // namespace gpudist::cuda::hamming
