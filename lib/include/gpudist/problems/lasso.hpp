#pragma once

#include <limits>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// How the elements of a matrix fall into groups: by blocks, which are numbered in row-major order
/// and may be smaller at the edges, or by a label for each element.
struct Grouping {
  static constexpr Index kWhole = std::numeric_limits<Index>::max();

  Index block_rows = kWhole;
  Index block_columns = 1;
  std::optional<Index> label_count;  ///< if set, the labels decide and the blocks are ignored

  static Grouping rows() { return {1, kWhole}; }
  static Grouping columns() { return {kWhole, 1}; }
  static Grouping labels(Index count) { return {.label_count = count}; }
};

/// The penalty lambda * sum of u * |w_g| over the groups g of a dense row-major matrix w.
struct GroupLasso {
  ScalarType type = ScalarType::float32;  ///< any float type
  Index rows = 0;
  Index columns = 0;
  Grouping groups;
  double lambda = 1;
  bool weigh_by_size = false;  ///< u is the square root of the group's size, not 1

  // What LassoResult::weights holds: these three steps, in this order.
  double l1 = 0;            ///< each weight moves this far toward zero
  bool prox = false;        ///< each group's norm shrinks by lambda * u
  Index pruned_groups = 0;  ///< so many groups of least norm are zeroed, lowest index first
};

/// Consecutive rows of the matrix.
struct LassoInput {
  const void* weights = nullptr;
  /// For Grouping::labels(count): one per weight. Outside 0 to count - 1, a label leaves its weight
  /// in no group, where only `l1` changes it.
  const std::int32_t* labels = nullptr;
};

/// Where the results go. Only those that are not null are computed.
struct LassoResult {
  double* norms = nullptr;       ///< one per group
  double* penalty = nullptr;     ///< one value
  std::uint8_t* mask = nullptr;  ///< one per group: 0 if it is pruned, else 1
  // These have the input's shape.
  void* broadcast = nullptr;  ///< of derived_type(): the norm of each element's group
  void* gradient = nullptr;   ///< of derived_type()
  void* weights = nullptr;    ///< of the input's type; it may be the input itself
};

/// A matrix that passes through memory a tile of rows at a time. Results do not depend on the size
/// of the tiles. The matrices of the LassoResult hold one tile.
struct LassoTiles {
  Index rows = 0;  ///< a value that plan_tile_rows() returned
  /// What it returns must stay valid until its next call.
  std::function<LassoInput(Index first_row, Index rows)> read;
  /// Called when the results for the groups are ready. A weight that is NaN or infinite makes the
  /// penalty so.
  std::function<void()> measured = [] {};
  /// Called when the result's matrices hold these rows.
  std::function<void(Index first_row, Index rows)> changed = [](Index, Index) {};
};

/// The type of `broadcast` and `gradient`: 16 bits have neither the range nor the precision.
constexpr ScalarType derived_type(ScalarType weights) {
  return weights == ScalarType::float64 ? weights : ScalarType::float32;
}

/// Throws InputError unless the problem is well formed.
void validate(const GroupLasso& problem);

Index group_count(const GroupLasso& problem);

/// The most rows, up to `wanted`, that a tile may have; more only if no smaller tile is possible.
Index plan_tile_rows(const GroupLasso& problem, Index wanted);

/// A bound on the memory that a back end takes besides the tiles.
Index scratch_bytes(const GroupLasso& problem);

}  // namespace gpudist
