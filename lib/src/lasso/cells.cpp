#include "lasso/cells.hpp"

#include <bit>

namespace gpudist::lasso {
namespace {

/// Enough to repay a cell's overhead, and few enough to share a long row among many threads.
constexpr Index kCellElements = 4096;
/// Rows are added one after another, so this bounds the rounding error of a stage.
constexpr Index kMostCellRows = 512;
constexpr Index kLeastCellRows = 32;

Cuts cut(Index length, Index block, Index cell) {
  const Index cells_per_block = divide_up(block, cell);
  return {length, block, std::min(cell, block), cells_per_block,
          divide_up(length, block) * cells_per_block};
}

/// A tile holds whole cells, so tall cells cost memory, as the sums of short ones do.
Index balanced_height(Index rows, Index columns) {
  const auto root = static_cast<std::uint64_t>(2 * std::sqrt(static_cast<double>(rows)));
  const auto height = static_cast<Index>(std::bit_floor(root));
  return std::clamp(std::max(height, kCellElements / columns), kLeastCellRows, kMostCellRows);
}

Stage plan_stage(Index rows, Index columns, Index block_rows, Index block_columns, bool is_first) {
  const Cuts across = cut(columns, block_columns, kCellElements);
  Index height = kCellElements / across.cell;
  if (across.cells > 1 && across.cell > 1) height = std::min(height, kLeastCellRows);
  if (across.cells > 1 && across.cell == 1) {
    height = is_first ? balanced_height(rows, columns) : kMostCellRows;
  }
  // Cells of whole rows start at multiples of 16 bytes.
  if (height > 8) height -= height % 8;
  return {cut(rows, block_rows, height), across};
}

}  // namespace

std::vector<Stage> plan_stages(const GroupLasso& problem) {
  std::vector stages{plan_stage(problem.rows, problem.columns,
                                std::min(problem.groups.block_rows, problem.rows),
                                std::min(problem.groups.block_columns, problem.columns), true)};
  while (!stages.back().is_last()) {
    const auto [down, across] = stages.back();
    stages.push_back(
        plan_stage(down.cells, across.cells, down.cells_per_block, across.cells_per_block, false));
  }
  return stages;
}

Range bands_of_tile(const Cuts& down, Index first_row, Index tile_rows) {
  const auto band_of = [&](Index row) {
    if (row >= down.length) return down.cells;
    return row / down.block * down.cells_per_block + row % down.block / down.cell;
  };
  const Index first = band_of(first_row);
  return {first, band_of(first_row + tile_rows) - first};
}

}  // namespace gpudist::lasso
