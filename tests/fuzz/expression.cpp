#include "metrics/expression.hpp"

#include <array>

#include "harness.hpp"

void gpudist::fuzz::parse(std::string_view input) {
  constexpr std::array kWeights{1.0, 0.0, 2.5, 1e-30, 3.0, 1.0, 1.0, 7.0};
  metrics::RowLayout layout{input.size() % 4 < 2 ? ScalarType::uint8 : ScalarType::float64,
                            kWeights.size()};
  if (input.size() % 2 == 1) layout.weights = kWeights;
  const metrics::Plan plan = metrics::compile(input, layout);
  require(std::ssize(plan.reductions) <= metrics::kMaxReductions);
  const Index columns = plan.ratio ? plan.bits() : plan.columns;
  std::vector<double> values;
  for (const metrics::Reduction& reduction : plan.reductions) {
    require(reduction.columns.first >= 0 && reduction.columns.count > 0 &&
            reduction.columns.first + reduction.columns.count <= columns);
    values.push_back(metrics::evaluate(reduction.term, {.x = 1, .y = 2}));
  }
  metrics::evaluate(plan.result, {.reductions = values.data()});
}
