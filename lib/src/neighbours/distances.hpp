#pragma once

// The two jobs on a metrics::Plan, a block against a block. The driver reads and prepares
// the blocks, so a back end offers two functions:
//
//   void solve(const PairwiseBlock&, ...)
//   void solve(const KnnBlock&, ...)
//
// A pair's result must depend on the plan and the two rows alone, not on their places in a block.

#include <cmath>
#include <limits>

#include "core/keeper.hpp"
#include "metrics/plan.hpp"

namespace gpudist {

/// Dense rows of Plan::columns values of Plan::type; `columns` counts bytes. No value is infinite.
/// A row for which the metric is undefined holds NaN.
using PreparedRows = MatrixView<const std::uint8_t>;

/// The distance of query i to training row j goes to element i * stride + j.
struct DistanceTile {
  void* data = nullptr;
  ScalarType type = ScalarType::float32;  ///< or float64
  Index stride = 0;
};

/// Every distance between two blocks. Squares that leave the arithmetic's range are the caller's
/// concern: it evaluates those pairs again.
struct PairwiseBlock {
  const metrics::Plan& plan;
  PreparedRows query;
  PreparedRows train;
  DistanceTile out;

  /// Whether the arithmetic is float32.
  bool is_single() const { return out.type == ScalarType::float32 && plan.suits_float32; }
};

struct Neighbour {
  double distance = std::numeric_limits<double>::infinity();
  Index index = -1;  ///< -1 marks an empty place
};

/// The order of a list: by distance, then by index; NaN after every number; empty places last.
GPUDIST_HOST_DEVICE inline bool is_nearer(const Neighbour& a, const Neighbour& b) {
  if (a.index < 0 || b.index < 0) return a.index > b.index;
  if (a.distance < b.distance) return true;
  if (a.distance > b.distance) return false;
  if (std::isnan(a.distance) != std::isnan(b.distance)) return std::isnan(b.distance);
  return a.index < b.index;
}

/// Merges a block of training rows into each query's list of the nearest so far.
///
/// For a plain squared difference or negated product, and for a ratio of bits, the distances have
/// the bits of direct_distance(). For other plans they are any float64 evaluation.
struct KnnBlock {
  const metrics::Plan& plan;
  PreparedRows query;
  PreparedRows train;
  Index first_train = 0;          ///< the index of the block's first row; blocks come in order
  MatrixView<Neighbour> nearest;  ///< queries x k; each row in order, before and after
  /// Set if every block has these training rows and this plan. It keeps what is made of them.
  Keeper* memo = nullptr;
};

/// Throw InputError unless the blocks fit the plan and the result.
void validate(const PairwiseBlock& problem);
void validate(const KnnBlock& problem);

/// One pair of prepared rows, in float64 with nothing fused. Sums are added in the order of
/// measure(); a weighted form's term is w * (its unweighted term). Then comes Plan::result.
/// A norm whose sum leaves float64's range is evaluated again by metrics::rescaled_norm().
double direct_distance(const metrics::Plan& plan, const std::uint8_t* query,
                       const std::uint8_t* train);

}  // namespace gpudist
