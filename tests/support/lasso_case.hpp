#pragma once

// Lasso problems for the tests. These loops are here because the test cases are not optimised.

#include <random>
#include <string>
#include <vector>

#include "gpudist/problems/lasso.hpp"
#include "support/paths.hpp"

namespace gpudist::test {

struct LassoCase {
  GroupLasso problem;
  std::vector<std::uint8_t> weights;
  std::vector<std::int32_t> labels;  ///< of every grouping, though only some pass them on

  /// The values are rounded to the problem's type. `labels` are made for blocks.
  LassoCase(const GroupLasso& settings, const std::vector<double>& values,
            std::vector<std::int32_t> given_labels = {});

  /// Normal weights of this deviation, with some groups all zero; random labels, if any.
  static LassoCase random(const GroupLasso& settings, double deviation, std::mt19937& random);

  std::string text() const;
};

struct LassoOutputs {
  std::vector<double> norms;
  double penalty = -1;
  std::vector<std::uint8_t> mask;
  std::vector<std::uint8_t> broadcast;
  std::vector<std::uint8_t> gradient;
  std::vector<std::uint8_t> weights;

  /// Filled with values that no result has.
  explicit LassoOutputs(const GroupLasso& problem);
  bool operator==(const LassoOutputs&) const = default;
};

/// Each instruction set, and the GPU once: it has one code path.
std::vector<Path> lasso_paths();

/// Asks for every result. With `tile_rows`, the matrix passes in tiles of about that size.
LassoOutputs solve_lasso(const Path& path, const LassoCase& test, Index tile_rows = 0);

std::vector<double> decoded(const std::vector<std::uint8_t>& bytes, ScalarType type);

/// Empty if every output agrees with the naive reference; else the first that does not.
std::string disagreement(const LassoCase& test, const LassoOutputs& found);

/// How far a float64 prox is from its optimality condition: w - x is a subgradient at x.
double optimality_gap(const LassoCase& test, const LassoOutputs& found);

}  // namespace gpudist::test
