#pragma once

#include "gpudist/context.hpp"
#include "metrics/plan.hpp"
#include "neighbours/cpu/lane_program.hpp"

namespace gpudist::cpu {

// A tile has this many queries and training rows at most. Its training rows lie across the lanes of
// vectors, so every pair is summed in column order, whatever its place.
inline constexpr Index kTileQueries = 128;
inline constexpr Index kTileRows = 128;
/// No vector has more lanes.
inline constexpr Index kWidestVector = 16;
/// Between the columns of a panel; the padding spreads them over the cache's sets.
inline constexpr Index kPanelStride = kTileRows + kWidestVector;

/// A tile's rows in one run of columns. Kernels may work on the padding after the last row.
template <class T>
struct TileRun {
  T* x = nullptr;  ///< queries x kRunColumns
  T* y = nullptr;  ///< columns x kPanelStride
  T* w = nullptr;
  Index queries = 0;
  Index rows = 0;
  Index columns = 0;
};

/// A step works on this many vectors at once, a *group*, and so on the padding after a line.
inline constexpr Index kGroupVectors = 4;

/// A value of a LaneProgram in one block: lines of values, `stride` apart.
template <class T>
struct Lanes {
  T* data = nullptr;
  Index stride = 0;
};

template <class T>
struct LaneStep {
  using Kernel = void (*)(const LaneStep&, const Lanes<T>* values, Index lines, Index width);

  Kernel kernel = nullptr;
  LaneProgram::Step step;
  std::array<bool, 3> is_single{};  ///< whether an operand has one value for a whole line
};

template <class T>
struct TileKernels {
  /// Adds the run's sums to `sums`, which is queries x kTileRows. Not for Form::general.
  void (*add_form)(const metrics::Reduction&, const TileRun<T>&, T* sums);
  typename LaneStep<T>::Kernel (*step)(metrics::Op, std::optional<metrics::Fold>);
  Index group = 0;  ///< the values in a group
};

/// For float and double.
template <class T>
TileKernels<T> tile_kernels(InstructionSet set);

}  // namespace gpudist::cpu
