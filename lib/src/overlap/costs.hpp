#pragma once

#include <functional>
#include <span>

#include "overlap/task.hpp"

namespace gpudist::overlap {

/// A back end that has arranged a job's points.
struct Engine {
  int shortest_run = 1;    ///< in tiles; a shorter unit is not worth starting
  Index wanted_units = 1;  ///< enough for one large task to keep the hardware busy
  Index scratch_bytes = 0;
  /// Writes the variant's columns of sums for each task. Their units are numbered consecutively.
  std::function<void(const Variant&, std::span<const Task>, std::span<double> sums)> evaluate;
};

/// Work that sums terms, for a back end to run once it has arranged the points.
using EngineUse = std::function<void(const Catalogue&, const Engine&)>;

/// Checks the shape of some sets, and that they suit the settings.
PointReader reader_of(PointSets sets, const OverlapSettings& settings);

// Each of these checks a job and the sizes of its results, and lays out its sets.
Catalogue catalogue_of(const PosedOverlap& job, Index costs, Index derivatives);
Catalogue catalogue_of(const OverlapMatrix& job, Index costs);

void run(const PosedOverlap& job, const Catalogue& catalogue, const Engine& engine,
         std::span<double> cost, std::span<double> gradient);
void run(const OverlapMatrix& job, const Catalogue& catalogue, const Engine& engine,
         std::span<double> cost);

}  // namespace gpudist::overlap
