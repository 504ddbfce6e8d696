#pragma once

// What the jobs on point sets share.

#include "gpudist/gpudist.hpp"
#include "io/points/point_collection.hpp"
#include "job/run.hpp"

namespace gpudist {

using Sides = std::vector<io::PointCollection>;

/// One collection, or the two sides a and b, each of one set.
Sides read_sides(Run& run, io::PointSources sources, io::PointReading reading);

/// Starts the output, and stores the options that changed the points. It logs what was taken from
/// each file, so call it once all input has been accepted: an error stays the only message.
io::ResultWriter& open_result(Run& run, const Sides& sides, const PointOptions& options);

/// About what points take on a back end, which holds them whole: as given, sorted, and their keys.
Index held_bytes(const PointSets& sets);

/// `usual` is the formula if none was asked for.
OverlapSettings settings_of(const CostOptions& cost, Formula usual);

/// "gauss, width 2, float64", for the summary.
std::string describe(const OverlapSettings& settings);

/// Stores the settings as attributes.
void record(const OverlapSettings& settings, io::ResultWriter& result);

/// These jobs have one kernel for all GPUs.
void refuse_gpu_kernel(const Context& context, const char* job);

}  // namespace gpudist
