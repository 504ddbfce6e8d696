#pragma once

// Brings rows to the back end, and results from it. To a GPU, many threads read pieces into a ring
// of pinned memory and upload them, while the block before is computed.

#include <array>

#include "runtime/back_end.hpp"
#include "runtime/rows.hpp"

namespace gpudist {

/// Hands over the rows of a source in blocks, in the back end's memory. The last stays there.
class BlockReader {
 public:
  BlockReader(BackEnd& back_end, RowSource source, Index block_rows);

  /// It lasts until the next call.
  RowBlock load(Range rows);
  /// Each block from the one that holds row `start`, while the next is read.
  void for_each(Index start, const RowWatcher& use);

 private:
  friend std::shared_ptr<std::uint8_t> hold(BackEnd& back_end, const RowSource& source);

  bool is_in_place() const;
  /// Any thread may call this, once reserve() has made the slot.
  Timings fill(std::size_t slot, Range rows) const;
  void reserve(std::size_t slot);
  void add(const Timings& filled);

  BackEnd& back_end_;
  RowSource source_;
  Index block_rows_;
  std::array<std::shared_ptr<std::uint8_t>, 2> slots_;
  std::optional<Index> held_;  ///< the first row in slot 0
  std::uint8_t* ring_ = nullptr;
  Index piece_rows_ = 0;
  int ring_pieces_ = 0;
};

/// All pairs of two sets of rows. Queries are held a *pass* at a time, and in each pass the
/// training rows stream by in *blocks*. A job that fits is one pass.
class Driver {
 public:
  struct Job {
    RowSource query, train;
    Range queries;           ///< only these; they keep their numbers
    Index result_bytes = 0;  ///< that each query of a pass takes besides its row
    int parts = 1;           ///< the driver gets one of so many parts of the memory
    Index longest_pass = INT64_MAX;
    Index block_rows = 0;  ///< blocks get at least so many, if the memory allows
  };

  /// Leaves a quarter of the memory limit to the back end. Throws InputError if the rest is too
  /// small for one query.
  Driver(BackEnd& back_end, const Job& job);

  Index pass_queries() const { return sizes_.pass_queries; }
  void for_each_pass(const RowWatcher& use);
  void for_each_block(Index start, const RowWatcher& use) { train_.for_each(start, use); }

 private:
  struct Sizes {
    Index pass_queries, block_rows;
  };
  static Sizes plan(const BackEnd& back_end, const Job& job);

  Range queries_;
  Sizes sizes_;
  BlockReader query_, train_;
};

/// A copy of all rows in the back end's memory.
std::shared_ptr<std::uint8_t> hold(BackEnd& back_end, const RowSource& source);

/// To or from the GPU that the back end is. The time is added to `seconds`.
void copy(const BackEnd& back_end, void* to, const void* from, Index bytes, double& seconds);

/// Calls `change` with the bytes of `values` in the back end's memory, and fetches them back.
void change_on(BackEnd& back_end, std::span<std::byte> values,
               const std::function<void(void* resident)>& change);

/// Hands over rows from the back end's memory in host memory, some at a time. It may run beside a
/// computation, so it adds its time to `seconds`.
using Download = std::function<void(RowBlock rows, double& seconds, const RowWatcher& use)>;
Download downloader(BackEnd& back_end, Index rows, Index row_bytes);

}  // namespace gpudist
