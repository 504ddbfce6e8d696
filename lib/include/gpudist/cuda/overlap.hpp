#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist::cuda {

// Points and variances may be in host or in device memory; poses and results are on the host. The
// context keeps its buffers, so a call like the one before it allocates nothing on the device.

/// `gradient` is empty if it is not wanted.
Timings solve(Context& context, const PosedOverlap& job, std::span<double> cost,
              std::span<double> gradient = {}, const Options& options = {});

Timings solve(Context& context, const OverlapMatrix& job, std::span<double> cost,
              const Options& options = {});

/// Queues the work on `stream`, a cudaStream_t, and returns without waiting for it. Every array
/// must be in device memory.
void enqueue(Context& context, const PointOverlaps& job, double* rows, void* stream);

}  // namespace gpudist::cuda
