#pragma once

#include <vector>

#include "neighbours/cpu/tile_kernel.hpp"

namespace gpudist::cpu {

/// Zeroed, and aligned for any vector.
template <class T>
class AlignedArray {
 public:
  explicit AlignedArray(Index count) : lines_(divide_up(count * kBytesOf<T>, kBytesOf<Line>)) {}
  T* data() { return reinterpret_cast<T*>(lines_.data()); }

 private:
  struct alignas(kWidestVector * sizeof(float)) Line {
    std::array<T, kWidestVector * sizeof(float) / sizeof(T)> values;
  };
  std::vector<Line> lines_;
};

/// Runs a LaneProgram on *blocks*: a few columns of one query and some training rows, small enough
/// for the first-level cache and large enough to hide the cost of interpreting a step.
template <class T>
class LaneMachine {
 public:
  /// The most that one buffer of a program takes.
  static constexpr Index kBufferBytes = 8 * kKiB;

  /// For a term over `columns` columns; a final tree has one.
  LaneMachine(LaneProgram program, Index columns, const TileKernels<T>& kernels);
  /// A copy would point into the original's memory.
  LaneMachine(LaneMachine&&) noexcept = default;

  /// Folds a term's values in the run into `results`, which is queries x kTileRows.
  void fold(const TileRun<T>& tile, T* results);
  /// A final tree's value for `rows` rows, with reduction i's at `reductions + i * stride`.
  const T* combine(T* reductions, Index stride, Index rows);

 private:
  void run(LaneProgram::Side side, Index columns, Index rows);

  LaneProgram program_;
  Index block_rows_;
  AlignedArray<T> memory_;
  std::vector<Lanes<T>> values_;
  std::array<std::vector<LaneStep<T>>, LaneProgram::kBoth + 1> steps_;
};

}  // namespace gpudist::cpu
