#include "reference/metric_formulas.hpp"

#include <algorithm>
#include <cmath>

namespace gpudist::test {

std::optional<long double> naive_distance(std::string_view metric, const NaiveRow& x,
                                          const NaiveRow& y, const NaiveRow& w) {
  using Real = long double;
  const auto sum = [&](Real (*term)(Real, Real), Real x_origin = 0, Real y_origin = 0) {
    Real total = 0;
    for (std::size_t i = 0; i < x.size(); ++i)
      total += w[i] * term(x[i] - x_origin, y[i] - y_origin);
    return total;
  };
  const auto product = [](Real a, Real b) { return a * b; };
  const auto gap = [](Real a, Real b) { return std::abs(a - b); };
  const auto square = [](Real a, Real b) { return (a - b) * (a - b); };
  const auto cosine = [&](Real x_origin, Real y_origin) {
    return 1 - sum(product, x_origin, y_origin) /
                   std::sqrt(sum([](Real a, Real) { return a * a; }, x_origin, y_origin) *
                             sum([](Real, Real b) { return b * b; }, x_origin, y_origin));
  };
  const auto total_weight = [&] { return sum([](Real, Real) { return 1.0L; }); };

  if (metric == "euclidean") return std::sqrt(sum(square));
  if (metric == "sqeuclidean") return sum(square);
  if (metric == "cityblock") return sum(gap);
  if (metric == "dot") return -sum(product);
  if (metric == "cosine") return cosine(0, 0);
  if (metric == "correlation") {
    return cosine(sum([](Real a, Real) { return a; }) / total_weight(),
                  sum([](Real, Real b) { return b; }) / total_weight());
  }
  if (metric == "minkowski") {
    return std::cbrt(sum([](Real a, Real b) { return std::abs(a - b) * (a - b) * (a - b); }));
  }
  if (metric == "canberra") {
    return sum([](Real a, Real b) {
      return a == 0 && b == 0 ? 0 : std::abs(a - b) / (std::abs(a) + std::abs(b));
    });
  }
  if (metric == "braycurtis") return sum(gap) / sum([](Real a, Real b) { return std::abs(a + b); });
  if (metric == "hamming") {
    return sum([](Real a, Real b) { return a != b ? 1.0L : 0; }) / total_weight();
  }
  if (metric != "chebyshev") return std::nullopt;
  Real largest = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (w[i] > 0) largest = std::max(largest, gap(x[i], y[i]));
  }
  return largest;
}

}  // namespace gpudist::test
