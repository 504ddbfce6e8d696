#pragma once

// One thread's share of the work on a tile.

#include "gpudist/context.hpp"
#include "lasso/rules.hpp"

namespace gpudist::cpu {

/// The sums of this many columns stay in the first-level cache.
inline constexpr Index kStripColumns = 2048;

/// Sums the cells in some rows and columns of cells. Narrow cells may span at most a strip.
using CellKernel = void (*)(const lasso::CellJob& job, lasso::Range bands, lasso::Range across);
CellKernel cell_kernel(InstructionSet set);

/// Writes consecutive elements of the job's matrices.
using ApplyKernel = void (*)(const lasso::ApplyJob& job, lasso::Range elements);
ApplyKernel apply_kernel(InstructionSet set);

}  // namespace gpudist::cpu
