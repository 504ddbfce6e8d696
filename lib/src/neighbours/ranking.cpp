#include "neighbours/ranking.hpp"

#include <algorithm>
#include <vector>

namespace gpudist {

std::optional<Ranking> Ranking::of(const metrics::Plan& plan) {
  using metrics::Form;
  using metrics::Op;
  if (plan.ratio) {
    return Ranking{.format = {Metric::hamming, plan.type, plan.columns},
                   .ratio = *plan.ratio,
                   .bits = plan.bits()};
  }
  if (!plan.plain || plan.columns > kMaxDescriptorColumns ||
      (plan.plain->form == Form::product && plan.plain->scale > 0)) {
    return std::nullopt;
  }
  const metrics::Plain& plain = *plan.plain;
  // Repeating the result's operations, rather than applying Plain::scale, keeps their rounding.
  std::vector<Step> steps;
  for (const metrics::Tree* tree = &plan.result; tree->op != Op::reduction;) {
    const metrics::Tree* inner = &tree->operands.front();
    const metrics::Tree* factor = &tree->operands.back();
    if (inner->op == Op::number) std::swap(inner, factor);
    steps.push_back({tree->op, factor->value});
    tree = inner;
  }
  if (plain.form == Form::product) steps.push_back({Op::negate});

  Ranking ranking{
      .format = {plain.form == Form::product ? Metric::dot : Metric::l2, plan.type, plan.columns},
      .weights = plain.weighted ? plan.weights.data() : nullptr,
      .is_absolute = plain.form == Form::absolute_difference,
      .step_count = static_cast<int>(steps.size()),
      .plain = plain,
      // Squares of float32 stay within float64's range, unless they are weighted.
      .rescales = plain.is_euclidean() && (plan.type == ScalarType::float64 || plain.weighted)};
  if (steps.size() > ranking.steps.size()) return std::nullopt;
  std::ranges::reverse_copy(steps, ranking.steps.begin());
  if (plain.weighted) ranking.underflow *= std::max(1.0, std::ranges::max(plan.weights));
  return ranking;
}

}  // namespace gpudist
