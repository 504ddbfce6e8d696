#pragma once

// The k nearest under a Ranking. All of a search's arrays are on the device, but for its weights.

#include <functional>

#include "kernels/runtime/context_state.hpp"
#include "neighbours/ranking.hpp"

namespace gpudist::cuda::nearest {

/// A search whose memory is reserved. `run` queues it, and may wait for parts of it.
struct Prepared {
  std::string_view kernel;
  std::function<void()> run;
};

/// By the tensor cores' scan.
Prepared prepare_scan(Context::State& context, const RankedSearch& search, const Options& options);

/// Empty unless a k-d tree suits the search.
std::optional<Prepared> prepare_tree(Context::State& context, const RankedSearch& search,
                                     const Options& options);

}  // namespace gpudist::cuda::nearest
