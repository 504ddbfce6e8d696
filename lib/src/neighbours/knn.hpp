#pragma once

#include "core/keeper.hpp"
#include "gpudist/gpudist.hpp"
#include "neighbours/distance_run.hpp"
#include "runtime/rows.hpp"

namespace gpudist {

/// Prepared training rows in the back end's memory, and what it has made of them.
struct HeldRows {
  RowBlock rows;
  const metrics::Plan& plan;
  Keeper& memo;
};

/// Does the search that a run has opened the input for. `held` stands for its training rows.
Neighbours find_neighbours(DistanceRun& run, const Knn& job, const HeldRows* held = nullptr);

}  // namespace gpudist
