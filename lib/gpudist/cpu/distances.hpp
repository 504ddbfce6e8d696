#pragma once

#include "gpudist/cpu/options.hpp"
#include "gpudist/problems/distances.hpp"

namespace gpudist::cpu {

Timings solve(const Pairwise& problem, const Options& options = {});
Timings solve(const Knn& problem, const Options& options = {});

/// A guess at the pairs a second, good to a factor of three, for choosing a back end.
double estimated_rate(const metrics::Plan& plan);

}  // namespace gpudist::cpu
