#pragma once

// The norms of blocks are found in stages. Each stage cuts the blocks into *cells* and sums the
// squares in each; the sums form the next stage's matrix. The cuts depend on the shape alone, so
// neither threads nor tiles change the order of any sum, and no sum is long enough to lose
// precision.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "core/floats.hpp"
#include "gpudist/problems/lasso.hpp"

namespace gpudist::lasso {

/// Division is slow, and these cases are the usual ones.
GPUDIST_HOST_DEVICE inline Index quotient(Index value, Index divisor) {
  return divisor == 1 ? value : value < divisor ? 0 : value / divisor;
}

struct Range {
  Index first = 0;
  Index count = 0;
};

/// One axis, cut into blocks, and those into cells. Every block has the same number of cells, so
/// the last block's may be empty.
struct Cuts {
  Index length = 0;
  Index block = 0;
  Index cell = 0;
  Index cells_per_block = 0;
  Index cells = 0;

  GPUDIST_HOST_DEVICE Range operator[](Index index) const {
    const Index whole_blocks = quotient(index, cells_per_block);
    const Index start = whole_blocks * block;
    const Index end = std::min(start + block, length);
    const Index first = std::min(start + (index - whole_blocks * cells_per_block) * cell, end);
    return {first, std::min(cell, end - first)};
  }
};

struct Stage {
  Cuts down;
  Cuts across;

  GPUDIST_HOST_DEVICE bool is_last() const {
    return down.cells_per_block == 1 && across.cells_per_block == 1;
  }
  /// Then the norms are the magnitudes, and need no sum.
  bool has_single_elements() const { return down.block == 1 && across.block == 1; }
  /// Then a cell's elements follow each other in memory.
  GPUDIST_HOST_DEVICE bool has_whole_rows() const { return across.cells == 1; }
};

std::vector<Stage> plan_stages(const GroupLasso& problem);

/// The rows of cells that make up the tile of at most `tile_rows` rows from `first_row` on.
Range bands_of_tile(const Cuts& down, Index first_row, Index tile_rows);

/// A cell's sum of squares; if a double cannot hold that, the negated root of it.
struct Partial {
  double value;
};

/// One stage's work on one tile.
struct CellJob {
  Stage stage;
  Range bands;                       ///< rows of cells
  const void* values = nullptr;      ///< from the first band's first row on
  std::optional<ScalarType> type{};  ///< empty for Partial
  double l1 = 0;                     ///< taken off each weight's magnitude first
  double* out = nullptr;             ///< for all bands: norms from the last stage, else Partial
};

template <class Visit>
void visit_values(const CellJob& job, Visit visit) {
  if (!job.type) return visit(static_cast<const Partial*>(job.values));
  visit_float(*job.type, [&](auto zero) { visit(static_cast<const decltype(zero)*>(job.values)); });
}

/// The soft threshold. It keeps a NaN, and with an `amount` of 0 every bit.
GPUDIST_HOST_DEVICE inline double toward_zero(double value, double amount) {
  const double magnitude = std::abs(value) - amount;
  return magnitude < 0 ? 0 : std::copysign(magnitude, value);
}

/// The squares of narrower types neither overflow nor underflow in a double.
template <class T>
inline constexpr bool kMayLeaveRange = sizeof(T) == sizeof(double);

/// What `value` adds to a sum whose terms are scaled by the square of `scale`.
template <class T>
GPUDIST_HOST_DEVICE double scaled_square(T value, double l1, double scale) {
  if constexpr (std::is_same_v<T, Partial>) {
    const double scaled = value.value * scale;
    return scaled * (value.value < 0 ? scaled : scale);
  } else {
    auto magnitude = static_cast<double>(value);
    if (l1 > 0) magnitude = toward_zero(magnitude, l1);
    if constexpr (kMayLeaveRange<T>) magnitude *= scale;
    return magnitude * magnitude;
  }
}

/// 1 if a plain sum of squares can be trusted; else the scale with which to sum again.
GPUDIST_HOST_DEVICE inline double scale_for(double sum) {
  return sum > 0x1p1000 ? 0x1p-600 : sum < 0x1p-900 ? 0x1p600 : 1;
}

/// What a stage stores for a cell.
GPUDIST_HOST_DEVICE inline double cell_result(const Stage& stage, double sum, double scale) {
  if (scale == 1) return stage.is_last() ? std::sqrt(sum) : sum;
  const double norm = std::sqrt(sum) / scale;
  return stage.is_last() ? norm : -norm;
}

}  // namespace gpudist::lasso
