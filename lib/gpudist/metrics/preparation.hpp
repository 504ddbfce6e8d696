#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "gpudist/core/row_source.hpp"
#include "gpudist/metrics/plan.hpp"

namespace gpudist::metrics {

/// Whether the plan depends on all the rows, as seuclidean and mahalanobis do.
bool needs_statistics(const Plan& plan);

/// Completes such a plan, in two passes over the stored rows of `sets`. Throws InputError if the
/// covariance is singular or does not fit in `memory_limit`.
void add_statistics(Plan& plan, std::span<const RowSource> sets, Index memory_limit);

/// Whether some finite values are refused by the preparation.
bool restricts_values(const Plan& plan);

/// The prepared rows of `stored`. Reading refuses values that the metric does not take, naming
/// `name` and the row. It refers to `plan`, which must outlive it.
RowSource prepared(const Plan& plan, const RowSource& stored, const std::string& name, int threads);

}  // namespace gpudist::metrics
