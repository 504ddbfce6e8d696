#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist::cpu {

// The options' `progress` counts pairs of points, skipped ones included.

/// `gradient` is empty if it is not wanted.
Timings solve(const PosedOverlap& job, std::span<double> cost, std::span<double> gradient = {},
              const Options& options = {});

Timings solve(const OverlapMatrix& job, std::span<double> cost, const Options& options = {});

Timings solve(const PointOverlaps& job, double* rows, const Options& options = {});

}  // namespace gpudist::cpu
