#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "gpudist/core/error.hpp"
#include "metrics/plan.hpp"
#include "metrics/preparation.hpp"

namespace gpudist::metrics {
namespace {

bool depends_on_all_rows(const Segment& segment) {
  return segment.preparation == Preparation::standardised ||
         segment.preparation == Preparation::whitened;
}

/// Sums over all rows of all sets.
class RowSums {
 public:
  RowSums(const Plan& plan, std::span<const RowSource> sets, Columns columns)
      : plan_(plan), sets_(sets), columns_(columns) {
    for (const RowSource& set : sets) rows_ += set.rows;
  }

  Index rows() const { return rows_; }

  /// Sums differences from the first row, so that a constant column's mean is exact.
  std::vector<double> mean() const {
    std::vector<double> origin;
    std::vector<double> means = sum(columns_.count, rows_, [&](const double* row, double* sums) {
      if (origin.empty()) origin.assign(row, row + columns_.count);
      for (Index i = 0; i < columns_.count; ++i) sums[i] += row[i] - origin[i];
    });
    for (Index i = 0; i < std::ssize(origin); ++i) means[i] += origin[i];
    return means;
  }

  std::vector<double> variance(const std::vector<double>& mean) const {
    return sum(columns_.count, rows_ - 1, [&](const double* row, double* sums) {
      for (Index i = 0; i < columns_.count; ++i) sums[i] += (row[i] - mean[i]) * (row[i] - mean[i]);
    });
  }

  /// Only the lower triangle is filled.
  std::vector<double> covariance(const std::vector<double>& mean) const {
    const Index size = columns_.count;
    return sum(size * size, rows_ - 1, [&](const double* row, double* sums) {
      for (Index i = 0; i < size; ++i) {
        const double deviation = row[i] - mean[i];
        for (Index j = 0; j <= i; ++j) sums[i * size + j] += deviation * (row[j] - mean[j]);
      }
    });
  }

 private:
  /// Adds in runs, so that rounding does not grow with the number of rows.
  template <class Add>
  std::vector<double> sum(Index size, Index divisor, Add add) const {
    constexpr Index kRunRows = 1024;
    std::vector<double> run(size);
    std::vector<double> total(size);
    for (const RowSource& set : sets_) {
      for_each_row(plan_, set, [&](Index row, std::span<const double> values) {
        add(&values[columns_.first], run.data());
        if ((row + 1) % kRunRows != 0 && row + 1 < set.rows) return;
        for (Index i = 0; i < size; ++i) total[i] += std::exchange(run[i], 0);
      });
    }
    for (double& value : total) value /= static_cast<double>(divisor);
    return total;
  }

  const Plan& plan_;
  std::span<const RowSource> sets_;
  Columns columns_;
  Index rows_ = 0;
};

/// Cholesky's method, in place.
void factorise(std::vector<double>& matrix, Columns columns) {
  // A column with less of its variance left than this is rounding noise.
  constexpr double kLeastPivot = 1e-14;
  const Index size = columns.count;
  for (Index i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    for (Index j = 0; j < i; ++j) {
      const double* above = &matrix[j * size];
      row[j] = (row[j] - std::inner_product(row, row + j, above, 0.0)) / above[j];
    }
    const double pivot = row[i] - std::inner_product(row, row + i, row, 0.0);
    if (!(pivot > kLeastPivot * row[i])) {
      throw InputError("the covariance for mahalanobis is singular: column ", columns.first + i,
                       " is constant or follows from those before it; leave it out");
    }
    row[i] = std::sqrt(pivot);
  }
}

void check_covariance_size(Index rows, Index columns, Index memory_limit) {
  if (rows <= columns) {
    throw InputError("the covariance for mahalanobis is singular: ", counted(columns, "column"),
                     " need more than ", counted(rows, "row"));
  }
  const Index bytes = 2 * columns * columns * kBytesOf<double>;
  if (bytes > memory_limit) {
    throw InputError("the covariance for mahalanobis needs ", size_text(bytes),
                     "; raise `memory_limit`");
  }
}

}  // namespace

bool needs_statistics(const Plan& plan) {
  return std::ranges::any_of(plan.segments, depends_on_all_rows);
}

void add_statistics(Plan& plan, std::span<const RowSource> sets, Index memory_limit) {
  for (Segment& segment : plan.segments) {
    if (!depends_on_all_rows(segment)) continue;
    const RowSums sums(plan, sets, segment.stored);
    if (segment.preparation == Preparation::standardised) {
      std::ranges::transform(sums.variance(sums.mean()), &plan.weights[segment.prepared.first],
                             [](double variance) { return 1 / variance; });
    } else {
      check_covariance_size(sums.rows(), segment.stored.count, memory_limit);
      segment.mean = sums.mean();
      segment.cholesky = sums.covariance(segment.mean);
      factorise(segment.cholesky, segment.stored);
    }
  }
  plan.suits_float32 = suits_float32(plan);
}

}  // namespace gpudist::metrics
