#pragma once

// Writes the tile engine's kernel for a plan. A plan holds only operators and numbers, so no text
// of the user's can reach the source.

#include <string>

#include "metrics/plan.hpp"

namespace gpudist::cuda::distances {

/// A kernel's sink and arithmetic.
enum class Variant { store_single, store_double, nearest };

/// The pairs that one thread takes.
struct ThreadTile {
  int queries = 0;
  int rows = 0;
};

/// The largest tile that keeps sums of this many bytes a pair in 64 registers, if any does.
constexpr ThreadTile thread_tile(Index pair_bytes) {
  return {pair_bytes <= 8 ? 8 : 4, pair_bytes <= 4 ? 8 : 4};
}

inline constexpr const char* kGeneratedKernel = "generated_tiles";

struct Generated {
  std::string source;  ///< includes nothing
  ThreadTile tile;
};

Generated generate(const metrics::Plan& plan, Variant variant);

/// The text of tile_task.hpp and tiles.cuh, which the build embeds.
extern const char* const kEngineSource;

}  // namespace gpudist::cuda::distances
