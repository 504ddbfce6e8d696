#include "metrics/tree.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace gpudist::metrics {
namespace {

bool is_number(const Tree& tree, double value) {
  return tree.op == Op::number && tree.value == value;
}

/// Unlike a braced list, this copies nothing.
template <class... Trees>
std::vector<Tree> list(Trees... trees) {
  std::vector<Tree> all;
  (all.push_back(std::move(trees)), ...);
  return all;
}

/// The weight comes first and outermost, and x before y.
Tree product(Tree a, Tree b) {
  if (is_number(a, 1)) return b;
  if (is_number(b, 1)) return a;
  if (b.op == Op::w || (a.op == Op::y && b.op == Op::x)) std::swap(a, b);
  if (a.op == Op::multiply && a.operands[0].op == Op::w) {
    return {Op::multiply, 0, list(Tree{Op::w}, product(std::move(a.operands[1]), std::move(b)))};
  }
  if (a == b) return make(Op::square, list(std::move(a)));
  return {Op::multiply, 0, list(std::move(a), std::move(b))};
}

Tree power(Tree base, Tree exponent) {
  if (is_number(exponent, 1)) return base;
  if (is_number(exponent, 2)) return make(Op::square, list(std::move(base)));
  if (is_number(exponent, 0.5)) return make(Op::sqrt, list(std::move(base)));
  return {Op::power, 0, list(std::move(base), std::move(exponent))};
}

/// abs or square, to which the operand's sign does not matter.
Tree even_function(Op op, Tree operand) {
  if (operand.op == Op::abs) return even_function(op, std::move(operand.operands[0]));
  if (operand.op == Op::subtract && operand.operands[0].op == Op::y) {
    std::swap(operand.operands[0], operand.operands[1]);
  }
  return {op, 0, list(std::move(operand))};
}

}  // namespace

double apply(Op op, double a, double b, double c) {
  // clang-format off
  switch (op) {
    case Op::negate: return 0 - a;  // never -0
    case Op::abs: return std::abs(a);
    case Op::square: return a * a;
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::asin: return std::asin(a);
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::power: return std::pow(a, b);
    case Op::min: return a < b || std::isnan(a) ? a : b;
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::equal: return a == b ? 1 : 0;
    case Op::not_equal: return a != b ? 1 : 0;
    default: return a != 0 ? b : c;
  }
  // clang-format on
}

Tree make(Op op, std::vector<Tree> operands) {
  const auto is_constant = [](const Tree& tree) { return tree.op == Op::number; };
  if (!operands.empty() && std::ranges::all_of(operands, is_constant)) {
    return number(evaluate({op, 0, std::move(operands)}, {}));
  }
  if (op == Op::choose && is_constant(operands[0])) {
    return std::move(operands[operands[0].value != 0 ? 1 : 2]);
  }
  if (op == Op::multiply) return product(std::move(operands[0]), std::move(operands[1]));
  if (op == Op::power) return power(std::move(operands[0]), std::move(operands[1]));
  if (op == Op::abs || op == Op::square) return even_function(op, std::move(operands[0]));
  return {op, 0, std::move(operands)};
}

bool contains(const Tree& tree, Op op) {
  return tree.op == op || std::ranges::any_of(tree.operands, [op](const Tree& operand) {
           return contains(operand, op);
         });
}

double evaluate(const Tree& tree, const Leaves& leaves) {
  // clang-format off
  switch (tree.op) {
    case Op::number: return tree.value;
    case Op::x: return leaves.x;
    case Op::y: return leaves.y;
    case Op::w: return leaves.w;
    case Op::reduction: return leaves.reductions[static_cast<int>(tree.value)];
    default: break;
  }
  // clang-format on
  std::array<double, 3> values{};
  for (std::size_t i = 0; i < tree.operands.size(); ++i) {
    values.at(i) = evaluate(tree.operands[i], leaves);
  }
  return apply(tree.op, values[0], values[1], values[2]);
}

}  // namespace gpudist::metrics
