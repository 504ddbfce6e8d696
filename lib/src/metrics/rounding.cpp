#include "metrics/plan.hpp"

#include <algorithm>
#include <cmath>

namespace gpudist::metrics {
namespace {

constexpr double kModerateExponent = 40;
constexpr double kLargestExponent = 120;
/// Beyond this, the runs' totals gather too much rounding.
constexpr Index kMostColumns = 32 * kRunColumns;

/// What is known of a value computed in float32.
struct Value {
  bool is_accurate = false;  ///< its relative error is a few roundings
  bool is_exact = false;
  bool is_non_negative = false;
  double exponent = 0;  ///< unless it is 0, its magnitude is within 2^-exponent to 2^exponent
};

Value constant(double value) {
  const double exponent = value == 0 ? 0 : std::abs(std::log2(std::abs(value)));
  return {exponent <= kModerateExponent, static_cast<float>(value) == value, value >= 0, exponent};
}

/// For accurate operands. With one operand, `b` is `a`.
Value combine(const Tree& tree, Value a, Value b) {
  const bool exact = a.is_exact && b.is_exact;
  const bool non_negative = a.is_non_negative && b.is_non_negative;
  const double wider = std::max(a.exponent, b.exponent);
  // clang-format off
  switch (tree.op) {
    case Op::negate: return {true, exact, false, wider};
    case Op::abs: return {true, exact, true, wider};
    case Op::square: return {true, false, true, 2 * wider};
    case Op::sqrt: return {true, false, true, wider / 2};
    case Op::add: return {exact || non_negative, false, non_negative, wider};
    case Op::subtract: return {exact, false, false, wider};
    case Op::multiply: case Op::divide: return {true, false, non_negative, a.exponent + b.exponent};
    case Op::min: case Op::max: case Op::choose: return {true, exact, non_negative, wider};
    case Op::less: case Op::less_equal: case Op::equal: case Op::not_equal:
      // Rounding keeps a value's sign.
      return {exact || std::ranges::count(tree.operands, number(0)) > 0, true, true, 0};
    default: return {};
  }
  // clang-format on
}

struct LeafValues {
  Value element;
  Value weight;
  std::vector<Value> reductions;
};

Value analyse(const Tree& tree, const LeafValues& leaves) {
  if (tree.op == Op::number) return constant(tree.value);
  if (tree.op == Op::w) return leaves.weight;
  if (tree.op == Op::reduction) return leaves.reductions[static_cast<int>(tree.value)];
  if (tree.operands.empty()) return leaves.element;
  std::vector<Value> values;
  for (const Tree& operand : tree.operands) values.push_back(analyse(operand, leaves));
  if (!std::ranges::all_of(values, &Value::is_accurate)) return {};
  const Value value = combine(tree, values[values.size() == 3 ? 1 : 0], values.back());
  return value.exponent <= kLargestExponent ? value : Value{};
}

Value element_of(const Plan& plan, const Reduction& reduction) {
  switch (std::ranges::find(plan.segments, reduction.columns, &Segment::prepared)->preparation) {
    case Preparation::nonzero:
    case Preparation::bits:
      return {true, true, true, 0};
    case Preparation::probability:
    case Preparation::degrees:
    case Preparation::whitened:
      return {};
    default:
      // Rows of length 1 are rounded, but their metrics' stated errors are absolute.
      return {plan.stored_type != ScalarType::float64, true, false, kModerateExponent};
  }
}

}  // namespace

bool suits_float32(const Plan& plan) {
  LeafValues leaves{.weight = {true, false, true, 0}};
  for (const double weight : plan.weights) {
    const Value value = constant(weight);
    if (!value.is_accurate) return false;
    leaves.weight.exponent = std::max(leaves.weight.exponent, value.exponent);
  }
  for (const Reduction& reduction : plan.reductions) {
    leaves.element = element_of(plan, reduction);
    Value value = analyse(reduction.term, leaves);
    if (reduction.fold == Fold::sum) {
      // A plain product may cancel: its stated error is relative to its terms.
      const bool may_cancel = !value.is_non_negative && !plan.plain;
      if (may_cancel || reduction.columns.count > kMostColumns) return false;
      value.is_exact = false;
    }
    leaves.reductions.push_back(value);
  }
  return analyse(plan.result, leaves).is_accurate;
}

}  // namespace gpudist::metrics
