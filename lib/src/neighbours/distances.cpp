#include "neighbours/distances.hpp"

#include <array>
#include <bit>

#include "metrics/measure.hpp"
#include "metrics/norm.hpp"

namespace gpudist {
namespace {

using metrics::Form;

void validate_rows(const metrics::Plan& plan, PreparedRows query, PreparedRows train) {
  if (query.columns != plan.row_bytes() || train.columns != plan.row_bytes()) {
    throw InputError("the metric's prepared rows have ", counted(plan.row_bytes(), "byte"),
                     ", but the queries have ", query.columns, " and the training rows ",
                     train.columns);
  }
}

template <class Term>
double sum_of(metrics::Columns columns, Term term) {
  std::array<double, kPartialSums> sums{};
  Index done = 0;
  for (; done + kPartialSums <= columns.count; done += kPartialSums) {
    for (int lane = 0; lane < kPartialSums; ++lane) sums[lane] += term(columns.first + done + lane);
  }
  for (int lane = 0; done + lane < columns.count; ++lane) {
    sums[lane] += term(columns.first + done + lane);
  }
  return measure_tree(sums);
}

template <class T>
double reduce(const metrics::Reduction& reduction, const T* x, const T* y, const double* w) {
  const auto difference = [&](Index i) { return static_cast<double>(x[i]) - y[i]; };
  const auto weigh = [&](Index i, double term) {
    return reduction.weighted ? unfused_product(w[i], term) : term;
  };
  const auto general = [&](Index i) { return evaluate(reduction.term, {x[i], y[i], w[i]}); };
  const metrics::Columns columns = reduction.columns;
  if (reduction.form == Form::squared_difference) {
    return sum_of(columns,
                  [&](Index i) { return weigh(i, unfused_product(difference(i), difference(i))); });
  }
  if (reduction.form == Form::absolute_difference) {
    return sum_of(columns, [&](Index i) { return weigh(i, std::abs(difference(i))); });
  }
  if (reduction.fold == metrics::Fold::sum) return sum_of(columns, general);
  double largest = general(columns.first);
  for (Index i = 1; i < columns.count; ++i) {
    largest = apply(metrics::Op::max, largest, general(columns.first + i), 0);
  }
  return largest;
}

template <class T>
double distance_as(const metrics::Plan& plan, const std::uint8_t* query,
                   const std::uint8_t* train) {
  const auto* x = reinterpret_cast<const T*>(query);
  const auto* y = reinterpret_cast<const T*>(train);
  std::array<double, metrics::kMaxReductions> results;
  for (std::size_t i = 0; i < plan.reductions.size(); ++i) {
    const metrics::Reduction& reduction = plan.reductions[i];
    const double sum = reduce(reduction, x, y, plan.weights.data());
    const auto [first, count] = reduction.columns;
    const double* w = reduction.weighted ? &plan.weights[first] : nullptr;
    if (plan.plain && plan.plain->is_euclidean() && !metrics::is_safe_sum(sum)) {
      return plan.plain->scale * metrics::rescaled_norm<T>(2, {x + first}, {y + first}, w, count);
    }
    results.at(i) = reduction.norm ? metrics::norm_from_sum<T>(sum, *reduction.norm, {x + first},
                                                               {y + first}, w, count)
                                   : sum;
  }
  return evaluate(plan.result, {.reductions = results.data()});
}

}  // namespace

void validate(const PairwiseBlock& problem) {
  validate_rows(problem.plan, problem.query, problem.train);
  const DistanceTile& out = problem.out;
  if ((out.type != ScalarType::float32 && out.type != ScalarType::float64) ||
      out.stride < problem.train.rows) {
    throw InputError("the distances need float32 or float64 rows of at least ", problem.train.rows);
  }
}

void validate(const KnnBlock& problem) {
  validate_rows(problem.plan, problem.query, problem.train);
  if (problem.nearest.rows != problem.query.rows || problem.nearest.columns < 1) {
    throw InputError("each query needs a list of at least one neighbour");
  }
}

double direct_distance(const metrics::Plan& plan, const std::uint8_t* query,
                       const std::uint8_t* train) {
  if (plan.ratio) {
    int differing = 0;
    int shared = 0;
    for (Index i = 0; i < plan.columns; ++i) {
      differing += std::popcount<unsigned>(query[i] ^ train[i]);
      shared += std::popcount<unsigned>(query[i] & train[i]);
    }
    return (*plan.ratio)(differing, shared, static_cast<double>(plan.bits()));
  }
  return plan.type == ScalarType::float32 ? distance_as<float>(plan, query, train)
                                          : distance_as<double>(plan, query, train);
}

}  // namespace gpudist
