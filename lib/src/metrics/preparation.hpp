#pragma once

#include <functional>
#include <span>
#include <string>

#include "metrics/plan.hpp"

namespace gpudist::metrics {

/// Whether the plan depends on all the rows, as seuclidean and mahalanobis do.
bool needs_statistics(const Plan& plan);

/// Completes such a plan, in two passes over the stored rows of `sets`. Throws InputError if the
/// covariance is singular or does not fit in `memory_limit`.
void add_statistics(Plan& plan, std::span<const RowSource> sets, Index memory_limit);

/// Reads all of `stored` if the metric refuses some finite values, and throws InputError for the
/// first, naming `name` and the row.
void check_values(const Plan& plan, const RowSource& stored, const std::string& name);

/// The prepared rows of `stored`, whose values are finite. Reading refuses what check_values()
/// does. It refers to `plan`, which must outlive it.
RowSource prepared(const Plan& plan, const RowSource& stored, const std::string& name);

/// Hands over each stored row as float64, in order.
void for_each_row(const Plan& plan, const RowSource& stored,
                  const std::function<void(Index row, std::span<const double> values)>& use);

}  // namespace gpudist::metrics
