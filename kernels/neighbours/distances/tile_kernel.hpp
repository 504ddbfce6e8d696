#pragma once

// The kernels that evaluate a plan by tiles.

#include <optional>

#include "kernels/neighbours/distances/generate.hpp"
#include "kernels/neighbours/distances/tile_task.hpp"
#include "kernels/runtime/resources.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cuda::distances {

/// It takes a TileTask and its variant's sink.
struct TileKernel {
  const void* function = nullptr;
  ThreadTile tile;
  std::string_view name = "tiles";
};

/// Empty unless the metric is a common one.
std::optional<TileKernel> precompiled(const metrics::Plan& plan, Variant variant);

/// Queues the copying of rows on the device to a panel of float32 or float64 in `buffer`.
Panel arrange(const metrics::Plan& plan, PreparedRows rows, bool is_single, Buffer& buffer,
              const Stream& stream);

/// Queues the merging of a sink's candidates among `rows` rows into `nearest`, and empties it.
void merge_candidates(const NearestSink& sink, int rows, MatrixView<Neighbour> nearest,
                      const Stream& stream);

}  // namespace gpudist::cuda::distances
