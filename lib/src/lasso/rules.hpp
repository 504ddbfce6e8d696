#pragma once

// What follows from the norms, for a group and for an element. Both back ends compile these.

#include "lasso/cells.hpp"

namespace gpudist::lasso {

/// The groups of a problem, with what is known of them so far.
struct Groups {
  Index count = 0;
  Index rows = 0;
  Index columns = 0;
  Index block_rows = 0;
  Index block_columns = 0;
  Index blocks_across = 0;
  double lambda = 0;
  bool weigh_by_size = false;
  Index* label_sizes = nullptr;  ///< null for blocks
  double* norms = nullptr;

  GPUDIST_HOST_DEVICE Index size(Index group) const {
    if (label_sizes != nullptr) return label_sizes[group];
    const Index down = quotient(group, blocks_across);
    const Index across = group - down * blocks_across;
    return std::min(block_rows, rows - down * block_rows) *
           std::min(block_columns, columns - across * block_columns);
  }

  /// lambda * u.
  GPUDIST_HOST_DEVICE double strength(Index group) const {
    return weigh_by_size ? lambda * std::sqrt(static_cast<double>(size(group))) : lambda;
  }

  GPUDIST_HOST_DEVICE double penalty(Index group) const { return strength(group) * norms[group]; }
};

/// With no arrays yet.
Groups groups_of(const GroupLasso& problem);

/// Decides what becomes of each group.
struct ShrinkJob {
  Groups groups;
  bool prox = false;
  const double* norms = nullptr;  ///< after the soft threshold
  double* factors = nullptr;      ///< out: what the group's weights are multiplied by
  double* remaining = nullptr;    ///< out, or null: the norm after that
  double* strengths = nullptr;    ///< out, or null
  std::uint8_t* mask = nullptr;   ///< out, or null: all ones

  GPUDIST_HOST_DEVICE void operator()(Index group) const {
    const double strength = groups.strength(group);
    const double cut = prox ? strength : 0;
    const double left = norms[group] > cut ? norms[group] - cut : 0;
    factors[group] = cut == 0 ? 1 : left == 0 ? 0 : left / norms[group];
    if (remaining != nullptr) remaining[group] = left;
    if (strengths != nullptr) strengths[group] = strength;
    if (mask != nullptr) mask[group] = 1;
  }
};

/// Zeroes the factors and the mask of the `pruned` groups with the least `remaining` norms.
struct PruneJob {
  Index groups = 0;
  Index pruned = 0;
  double* remaining = nullptr;  ///< may be overwritten
  double* factors = nullptr;
  std::uint8_t* mask = nullptr;  ///< may be null

  GPUDIST_HOST_DEVICE void drop(Index group) const {
    factors[group] = 0;
    if (mask != nullptr) mask[group] = 0;
  }
};

/// What an element needs to know of its group. The defaults are for an element in none.
struct GroupValues {
  double norm = 0;
  double strength = 0;
  double factor = 1;

  GPUDIST_HOST_DEVICE double gradient(double weight) const {
    return norm == 0 ? 0 : weight / norm * strength;
  }
  GPUDIST_HOST_DEVICE double shrunk(double weight, double l1) const {
    return factor == 0 ? 0 : toward_zero(weight, l1) * factor;
  }
};

template <class T>
using Derived = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// Writes the matrices for one tile.
struct ApplyJob {
  Groups groups;
  const double* strengths = nullptr;  ///< set if there is a gradient
  const double* factors = nullptr;    ///< set if there are new weights
  double l1 = 0;
  ScalarType type = ScalarType::float32;
  Range rows;
  LassoInput input;
  void* broadcast = nullptr;
  void* gradient = nullptr;
  void* weights = nullptr;

  GPUDIST_HOST_DEVICE GroupValues values(Index group) const {
    GroupValues found;
    if (group < 0 || group >= groups.count) return found;
    if (broadcast != nullptr || gradient != nullptr) found.norm = groups.norms[group];
    if (gradient != nullptr) found.strength = strengths[group];
    if (weights != nullptr) found.factor = factors[group];
    return found;
  }
};

}  // namespace gpudist::lasso
