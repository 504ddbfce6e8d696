#pragma once

#include <span>

#include "gpudist/cpu/lane_program.hpp"
#include "gpudist/cpu/options.hpp"
#include "gpudist/metrics/plan.hpp"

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
  const T* x = nullptr;  ///< queries x kRunColumns
  const T* y = nullptr;  ///< columns x kPanelStride
  const T* w = nullptr;
  Index queries = 0;
  Index rows = 0;
  Index columns = 0;
};

template <class T>
struct TileKernels {
  /// Adds the run's sums to `sums`, which is queries x kTileRows. Not for Form::general.
  void (*add_form)(const metrics::Reduction&, const TileRun<T>&, T* sums);
  /// Each slot has room for kTileRows values.
  void (*run_steps)(std::span<const LaneProgram::Step>, T* const* slots, Index rows);
};

/// For float and double.
template <class T>
TileKernels<T> tile_kernels(InstructionSet set);

}  // namespace gpudist::cpu
