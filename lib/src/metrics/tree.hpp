#pragma once

#include <cstdint>
#include <vector>

namespace gpudist::metrics {

enum class Op : std::uint8_t {
  // No operand.
  number,     ///< Tree::value
  x,          ///< in a term: the query's value in one column
  y,          ///< the training row's
  w,          ///< the column's weight
  reduction,  ///< outside a term: the result of reduction number Tree::value
  // One operand.
  negate,
  abs,
  square,
  sqrt,
  exp,
  log,
  sin,
  cos,
  asin,
  // Two operands.
  add,
  subtract,
  multiply,
  divide,
  power,
  min,  ///< min and max are NaN if either operand is
  max,
  less,  ///< comparisons are 1 or 0
  less_equal,
  equal,
  not_equal,
  // Three operands.
  choose  ///< the second operand if the first is not 0, else the third
};

/// Arithmetic as operators and numbers. It holds no text, so code can be generated from it safely.
struct Tree {
  Op op = Op::number;
  double value = 0;  ///< may be infinite or NaN
  std::vector<Tree> operands;

  bool operator==(const Tree&) const = default;
};

/// What an operator with operands means. It ignores the arguments that it has no use for.
double apply(Op op, double a, double b, double c);

inline Tree number(double value) { return {Op::number, value}; }

/// `op` over `operands`, with numbers folded and with one spelling for a few common cases:
/// a * a and a ^ 2 become square(a), 1 * a becomes a, and so on.
Tree make(Op op, std::vector<Tree> operands = {});

bool contains(const Tree& tree, Op op);

/// The values of a tree's leaves.
struct Leaves {
  double x = 0;
  double y = 0;
  double w = 1;
  const double* reductions = nullptr;
};

double evaluate(const Tree& tree, const Leaves& leaves);

}  // namespace gpudist::metrics
