#include "support/lasso_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/floats.hpp"
#include "gpudist/core/text.hpp"
#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "reference/group_lasso.hpp"

namespace gpudist::test {
namespace {

constexpr std::uint8_t kPoison = 0xFB;

NaiveLassoResult reference_for(const LassoCase& test) {
  const GroupLasso& problem = test.problem;
  return naive_lasso({decoded(test.weights, problem.type), test.labels, group_count(problem),
                      problem.lambda, problem.weigh_by_size, problem.l1, problem.prox});
}

/// The relative and the absolute error of rounding to a type.
std::pair<double, double> rounding_of(ScalarType type) {
  if (type == ScalarType::float16) return {0x1.01p-11, 0x1.01p-25};
  if (type == ScalarType::bfloat16) return {0x1.01p-8, 0x1.01p-134};
  return type == ScalarType::float32 ? std::pair(0x1p-24, 0x1p-150) : std::pair(0.0, 0x1p-1073);
}

/// `magnitude` is what the error of the arithmetic is relative to.
bool is_near(double found, long double expected, long double magnitude, ScalarType type) {
  const auto [relative, absolute] = rounding_of(type);
  return std::abs(found - expected) <=
         1e-13 * std::abs(magnitude) + relative * std::abs(expected) + absolute;
}

std::string check_mask(const LassoCase& test, const LassoOutputs& found,
                       const NaiveLassoResult& naive) {
  long double largest_dropped = 0;
  long double least_kept = HUGE_VALL;
  for (std::size_t group = 0; group < found.mask.size(); ++group) {
    const long double error = 1e-13 * naive.norms[group];
    if (found.mask[group] == 0)
      largest_dropped = std::max(largest_dropped, naive.remaining[group] - error);
    if (found.mask[group] == 1) least_kept = std::min(least_kept, naive.remaining[group] + error);
  }
  const Index pruned = test.problem.pruned_groups;
  const bool is_right = std::ranges::count(found.mask, 0) == pruned &&
                        std::ranges::count(found.mask, 1) == std::ssize(found.mask) - pruned &&
                        largest_dropped <= least_kept + 0x1p-1073;
  return is_right ? "" : "the mask";
}

template <class Input>
void solve_on(const Path& path, const GroupLasso& problem, const Input& input,
              const LassoResult& result) {
  if constexpr (cuda::kBuilt) {
    if (path.gpu != nullptr) cuda::solve(*path.gpu, problem, input, result);
  }
  if (path.gpu == nullptr) cpu::solve(problem, input, result, path.cpu);
}

}  // namespace

LassoCase::LassoCase(const GroupLasso& settings, const std::vector<double>& values,
                     std::vector<std::int32_t> given_labels)
    : problem(settings),
      weights(values.size() * bytes_of(settings.type)),
      labels(std::move(given_labels)) {
  visit_float(problem.type, [&]<class T>(T /*zero*/) {
    std::ranges::transform(values, reinterpret_cast<T*>(weights.data()), rounded_to<T>);
  });
  if (problem.groups.label_count) return;
  labels = block_labels(problem.rows, problem.columns, problem.groups.block_rows,
                        problem.groups.block_columns);
}

LassoCase LassoCase::random(const GroupLasso& settings, double deviation, std::mt19937& random) {
  std::vector<double> values(settings.rows * settings.columns);
  std::vector<std::int32_t> labels(values.size());
  if (const std::optional<Index> count = settings.groups.label_count) {
    for (std::int32_t& label : labels)
      label = static_cast<std::int32_t>(random() % (*count + 1)) - 1;
  } else {
    labels = LassoCase(settings, {}).labels;
  }
  std::normal_distribution<double> normal;
  for (std::size_t at = 0; at < values.size(); ++at) {
    values[at] = labels[at] % 7 == 3 ? 0 : deviation * normal(random);
  }
  return {settings, values, labels};
}

std::string LassoCase::text() const {
  const Grouping& groups = problem.groups;
  return concat(problem.rows, " x ", problem.columns, " ", name(problem.type), ", blocks of ",
                groups.block_rows, " x ", groups.block_columns, ", ",
                groups.label_count.value_or(0), " labels, lambda ", problem.lambda, ", l1 ",
                problem.l1, ", prox ", problem.prox, ", pruned ", problem.pruned_groups);
}

LassoOutputs::LassoOutputs(const GroupLasso& problem)
    : norms(group_count(problem), -1),
      mask(norms.size(), kPoison),
      broadcast(problem.rows * problem.columns * bytes_of(derived_type(problem.type)), kPoison),
      gradient(broadcast),
      weights(problem.rows * problem.columns * bytes_of(problem.type), kPoison) {}

std::vector<Path> lasso_paths() {
  std::vector<Path> found = paths();
  std::erase_if(found, [](const Path& path) { return path.cuda.kernel.has_value(); });
  return found;
}

LassoOutputs solve_lasso(const Path& path, const LassoCase& test, Index tile_rows) {
  const GroupLasso& problem = test.problem;
  LassoOutputs whole(problem);
  LassoOutputs tile(problem);
  LassoOutputs& matrices = tile_rows == 0 ? whole : tile;
  const LassoResult result{whole.norms.data(),       &whole.penalty,
                           whole.mask.data(),        matrices.broadcast.data(),
                           matrices.gradient.data(), matrices.weights.data()};
  const auto read = [&](Index first_row, Index /*rows*/) {
    const Index first = first_row * problem.columns;
    return LassoInput{&test.weights[first * bytes_of(problem.type)], &test.labels[first]};
  };
  const auto gather = [&](Index first_row, Index rows) {
    for (auto matrix :
         {&LassoOutputs::broadcast, &LassoOutputs::gradient, &LassoOutputs::weights}) {
      const Index row_bytes = std::ssize(whole.*matrix) / problem.rows;
      std::copy_n((tile.*matrix).begin(), rows * row_bytes,
                  (whole.*matrix).begin() + first_row * row_bytes);
    }
  };
  if (tile_rows == 0) {
    solve_on(path, problem, read(0, problem.rows), result);
  } else {
    solve_on(
        path, problem,
        LassoTiles{.rows = plan_tile_rows(problem, tile_rows), .read = read, .changed = gather},
        result);
  }
  return whole;
}

std::vector<double> decoded(const std::vector<std::uint8_t>& bytes, ScalarType type) {
  std::vector<double> values(bytes.size() / bytes_of(type));
  for (std::size_t at = 0; at < values.size(); ++at) {
    const auto load = [&](auto value) {
      std::memcpy(&value, &bytes[at * sizeof value], sizeof value);
      return value;
    };
    values[at] = type == ScalarType::float64 ? load(0.0)
                 : type == ScalarType::float32
                     ? load(0.0F)
                     : decode_16_bits(load(std::uint16_t{}), type == ScalarType::float16 ? 10 : 7);
  }
  return values;
}

std::string disagreement(const LassoCase& test, const LassoOutputs& found) {
  constexpr ScalarType kExact = ScalarType::float64;
  const NaiveLassoResult naive = reference_for(test);
  for (std::size_t group = 0; group < naive.norms.size(); ++group) {
    if (is_near(found.norms[group], naive.norms[group], naive.norms[group], kExact)) continue;
    return concat("norm ", group, ": ", found.norms[group], ", not ", naive.norms[group]);
  }
  if (!is_near(found.penalty, naive.penalty, naive.penalty, kExact)) return "the penalty";

  const ScalarType type = test.problem.type;
  const std::vector<double> input = decoded(test.weights, type);
  const std::vector<double> broadcast = decoded(found.broadcast, derived_type(type));
  const std::vector<double> gradient = decoded(found.gradient, derived_type(type));
  const std::vector<double> weights = decoded(found.weights, type);
  for (std::size_t at = 0; at < input.size(); ++at) {
    const std::int32_t group = test.labels[at];
    const long double norm = group < 0 ? 0 : naive.norms[group];
    const long double shrunk = group >= 0 && found.mask[group] == 0 ? 0 : naive.shrunk[at];
    if (!is_near(broadcast[at], norm, norm, derived_type(type))) return concat("broadcast ", at);
    if (!is_near(gradient[at], naive.gradient[at], naive.gradient[at], derived_type(type))) {
      return concat("gradient ", at);
    }
    if (!is_near(weights[at], shrunk, input[at], type)) return concat("weight ", at);
  }
  return check_mask(test, found, naive);
}

double optimality_gap(const LassoCase& test, const LassoOutputs& found) {
  const double l1 = test.problem.l1;
  const std::vector<double> before = decoded(test.weights, ScalarType::float64);
  const std::vector<double> after = decoded(found.weights, ScalarType::float64);
  LassoCase moved = test;
  moved.weights = found.weights;
  const NaiveLassoResult at_result = reference_for(moved);

  long double gap = 0;
  std::vector<long double> unexplained(at_result.norms.size());
  for (std::size_t at = 0; at < before.size(); ++at) {
    const long double step = before[at] - after[at] - at_result.gradient[at];
    // At a zero, the l1 term's subgradient is anything from -l1 to l1.
    const long double rest = after[at] == 0 ? std::max(0.0L, std::abs(step) - l1)
                                            : std::abs(step - std::copysign(l1, after[at]));
    const std::int32_t group = test.labels[at];
    if (group >= 0 && at_result.norms[group] == 0) {
      unexplained[group] += rest * rest;
    } else {
      gap = std::max(gap, rest);
    }
  }
  // At a zero group, the penalty's subgradient is anything in a ball.
  for (std::size_t group = 0; group < unexplained.size(); ++group) {
    gap = std::max(gap, std::sqrt(unexplained[group]) - at_result.strengths[group]);
  }
  return static_cast<double>(gap);
}

}  // namespace gpudist::test
