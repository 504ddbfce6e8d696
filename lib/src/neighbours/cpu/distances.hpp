#pragma once

#include "gpudist/context.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cpu {

Timings solve(const PairwiseBlock& problem, const Options& options = {});
Timings solve(const KnnBlock& problem, const Options& options = {});

/// A guess at the pairs a second, for choosing a back end. `is_single` says that the job would take
/// float32 arithmetic if the plan suits it, and `is_scanned` that it takes a shortlist.
double estimated_rate(const metrics::Plan& plan, bool is_single, bool is_scanned);

/// The same for Estimate::float64_operations, for each pair of a job of KnnBlock or of
/// PairwiseBlock.
double estimated_float64_operations(const metrics::Plan& plan, bool is_knn, bool is_single);

}  // namespace gpudist::cpu
