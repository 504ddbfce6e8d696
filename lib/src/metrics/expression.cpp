#include "metrics/expression.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "gpudist/core/error.hpp"
#include "metrics/parser.hpp"

namespace gpudist::metrics {
namespace {

bool absorbs_weights(Preparation preparation) {
  return preparation == Preparation::unit_length || preparation == Preparation::centred;
}

bool is_exact_in_float32(Preparation preparation, ScalarType stored) {
  if (preparation == Preparation::nonzero || preparation == Preparation::bits) return true;
  return stored != ScalarType::float64 &&
         (preparation == Preparation::none || preparation == Preparation::standardised);
}

const Tree& unweighted(const Tree& term) {
  return term.op == Op::multiply && term.operands[0].op == Op::w ? term.operands[1] : term;
}

/// p, if raising the reduction to `exponent` makes it a Minkowski norm whose powers may leave
/// float64's range although the norm does not.
std::optional<double> norm_order(const ParsedReduction& reduction, const Tree& exponent) {
  const Tree& term = unweighted(reduction.term);
  if (reduction.fold != Fold::sum || reduction.preparation != Preparation::none ||
      term.op != Op::power || term.operands[1].op != Op::number) {
    return std::nullopt;
  }
  const double p = term.operands[1].value;
  const Tree difference = make(Op::abs, {make(Op::subtract, {make(Op::x), make(Op::y)})});
  const bool is_norm = p > 1 && term.operands[0] == difference && exponent == number(1 / p);
  return is_norm ? std::optional(p) : std::nullopt;
}

Form form_of(const Reduction& reduction) {
  if (reduction.fold != Fold::sum) return Form::general;
  const Tree& rest = unweighted(reduction.term);
  const Tree difference = make(Op::subtract, {make(Op::x), make(Op::y)});
  if (rest == make(Op::abs, {difference})) return Form::absolute_difference;
  if (rest == make(Op::square, {difference})) return Form::squared_difference;
  return rest == make(Op::multiply, {make(Op::x), make(Op::y)}) ? Form::product : Form::general;
}

/// The scale and the root that `tree` applies to its one reduction, if that is all it does.
std::optional<Plain> scaling_of(const Tree& tree) {
  if (tree.op == Op::reduction) return Plain{};
  if (tree.operands.empty()) return std::nullopt;
  const bool starts_with_factor = tree.op == Op::multiply && tree.operands[0].op == Op::number;
  std::optional<Plain> plain = scaling_of(tree.operands[starts_with_factor ? 1 : 0]);
  if (!plain) return std::nullopt;
  const Tree& other = starts_with_factor ? tree.operands[0] : tree.operands.back();
  if (tree.op == Op::sqrt && !plain->root) {
    return Plain{.root = true, .scale = std::sqrt(plain->scale)};
  }
  const bool scales = (tree.op == Op::multiply || tree.op == Op::divide) && other.op == Op::number;
  if (!scales && tree.op != Op::negate) return std::nullopt;
  plain->scale = apply(tree.op, plain->scale, other.value, 0);
  return plain;
}

std::optional<Plain> plain_form(const Plan& plan) {
  const Reduction& only = plan.reductions[0];
  std::optional<Plain> plain = scaling_of(plan.result);
  if (!plain || only.form == Form::general || !std::isnormal(plain->scale)) return std::nullopt;
  if (only.form == Form::product ? plain->root : plain->scale < 0) return std::nullopt;
  plain->form = only.form;
  plain->weighted = only.weighted;
  return plain;
}

/// Lays out the prepared row for the reductions that a result uses.
class Planner {
 public:
  Planner(const Parsed& parsed, const RowLayout& layout)
      : parsed_(parsed), layout_(layout), plan_{layout.type, layout.columns} {
    plan_.result = resolve(parsed.result);
  }

  Plan& plan() { return plan_; }

 private:
  const ParsedReduction& reduction_at(const Tree& leaf) const {
    return parsed_.reductions[static_cast<int>(leaf.value)];
  }

  Tree resolve(const Tree& tree) {
    if (tree.op == Op::reduction) return add(reduction_at(tree));
    if (tree.op == Op::power && tree.operands[0].op == Op::reduction) {
      const ParsedReduction& base = reduction_at(tree.operands[0]);
      if (const std::optional<double> p = norm_order(base, tree.operands[1])) return add(base, p);
    }
    if (tree.operands.empty()) return tree;
    std::vector<Tree> operands;
    for (const Tree& operand : tree.operands) operands.push_back(resolve(operand));
    return {tree.op, 0, std::move(operands)};
  }

  double weight(Index column) const {
    return layout_.weights.empty() ? 1 : layout_.weights[column];
  }

  Tree add(const ParsedReduction& parsed, std::optional<double> norm = std::nullopt) {
    if (parsed.fold == Fold::sum && !contains(parsed.term, Op::x) &&
        !contains(parsed.term, Op::y)) {
      double sum = 0;
      for (Index i = 0; i < parsed.stored.count; ++i) {
        sum += evaluate(parsed.term, {.w = weight(parsed.stored.first + i)});
      }
      return number(parsed.preparation == Preparation::bits ? 8 * sum : sum);
    }
    Reduction reduction{parsed.fold, segment_for(parsed), parsed.term};
    reduction.form = form_of(reduction);
    reduction.weighted = contains(reduction.term, Op::w);
    reduction.norm = norm;
    const Index index = std::ranges::find(plan_.reductions, reduction) - plan_.reductions.begin();
    if (index == std::ssize(plan_.reductions)) plan_.reductions.push_back(std::move(reduction));
    return {Op::reduction, static_cast<double>(index)};
  }

  Columns segment_for(const ParsedReduction& parsed) {
    for (const Segment& segment : plan_.segments) {
      if (segment.preparation == parsed.preparation && segment.stored == parsed.stored) {
        return segment.prepared;
      }
    }
    const Index spread = parsed.preparation == Preparation::bits ? 8 : 1;
    const Columns prepared{plan_.columns, parsed.stored.count * spread};
    plan_.segments.push_back({parsed.preparation, parsed.stored, prepared});
    plan_.columns += prepared.count;
    for (Index i = 0; i < prepared.count; ++i) {
      plan_.weights.push_back(weight(parsed.stored.first + i / spread));
    }
    if (!is_exact_in_float32(parsed.preparation, layout_.type)) plan_.type = ScalarType::float64;
    return prepared;
  }

  const Parsed& parsed_;
  const RowLayout& layout_;
  Plan plan_;
};

}  // namespace

void validate_weights(std::span<const double> weights, Index columns) {
  if (std::ssize(weights) != columns) {
    throw InputError(counted(std::ssize(weights), "weight"), " for ", counted(columns, "column"),
                     "; give one for each column");
  }
  for (Index i = 0; i < columns; ++i) {
    if (weights[i] >= 0 && std::isfinite(weights[i])) continue;
    throw InputError("the weight of column ", i, " is ", weights[i],
                     "; weights must be finite and not negative");
  }
}

Plan compile(std::string_view expression, const RowLayout& layout) {
  if (layout.columns < 1) throw InputError("a metric needs rows of at least one column");
  if (!layout.weights.empty()) validate_weights(layout.weights, layout.columns);
  const Parsed parsed = parse(expression, layout);
  Plan plan = std::move(Planner(parsed, layout).plan());
  if (plan.reductions.empty()) {
    throw InputError("the metric does not depend on the rows; name a metric, or use x and y");
  }
  if (std::ssize(plan.reductions) > kMaxReductions) {
    throw InputError("the metric has more than ", kMaxReductions, " different reductions");
  }
  if (!layout.weights.empty() && !parsed.uses_weights &&
      std::ranges::none_of(plan.segments, absorbs_weights, &Segment::preparation)) {
    throw InputError("the metric takes no weights; leave them out, or use w in an expression");
  }
  plan.logical_columns = parsed.logical_columns;
  plan.latitudes = parsed.latitudes;
  if (parsed.result == parsed.named && parsed.named_ratio && layout.weights.empty() &&
      plan.segments[0].preparation != Preparation::none) {
    plan.ratio = parsed.named_ratio;
    plan.type = ScalarType::uint8;
    plan.columns = divide_up(plan.bits(), 8);
    return plan;
  }
  plan.plain = plain_form(plan);
  plan.suits_float32 = suits_float32(plan);
  return plan;
}

}  // namespace gpudist::metrics
