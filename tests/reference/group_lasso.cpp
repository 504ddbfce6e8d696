#include "reference/group_lasso.hpp"

#include <algorithm>
#include <cmath>

namespace gpudist::test {
namespace {

std::vector<long double> norms_of(const std::vector<long double>& values,
                                  const NaiveLasso& problem) {
  std::vector<long double> norms(problem.groups);
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (problem.labels[at] >= 0) norms[problem.labels[at]] += values[at] * values[at];
  }
  for (long double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

}  // namespace

NaiveLassoResult naive_lasso(const NaiveLasso& problem) {
  const std::vector<long double> weights(problem.weights.begin(), problem.weights.end());
  NaiveLassoResult result{.norms = norms_of(weights, problem), .shrunk = weights};
  for (long double& weight : result.shrunk) {
    weight = std::copysign(std::max(0.0L, std::abs(weight) - problem.l1), weight);
  }
  const std::vector<long double> thresholded = norms_of(result.shrunk, problem);

  std::vector<long double> sizes(problem.groups);
  for (const std::int32_t label : problem.labels) {
    if (label >= 0) ++sizes[label];
  }
  for (std::int64_t group = 0; group < problem.groups; ++group) {
    const long double strength = problem.lambda * (problem.sqrt_size ? std::sqrt(sizes[group]) : 1);
    result.strengths.push_back(strength);
    result.remaining.push_back(std::max(0.0L, thresholded[group] - (problem.prox ? strength : 0)));
    result.penalty += strength * result.norms[group];
  }

  result.gradient.resize(weights.size());
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const std::int32_t group = problem.labels[at];
    if (group < 0 || weights[at] == 0) continue;
    result.gradient[at] = result.strengths[group] * weights[at] / result.norms[group];
    if (result.shrunk[at] != 0) result.shrunk[at] *= result.remaining[group] / thresholded[group];
  }
  return result;
}

std::vector<std::int32_t> block_labels(std::int64_t rows, std::int64_t columns,
                                       std::int64_t block_rows, std::int64_t block_columns) {
  const std::int64_t across = (columns - 1) / block_columns + 1;
  std::vector<std::int32_t> labels;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      labels.push_back(
          static_cast<std::int32_t>(row / block_rows * across + column / block_columns));
    }
  }
  return labels;
}

double decode_16_bits(std::uint16_t bits, int fraction_bits) {
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int digits = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
  return std::ldexp(bits >= 0x8000 ? -digits : digits,
                    std::max(exponent, 1) - bias - fraction_bits);
}

}  // namespace gpudist::test
