#pragma once

#include "fusion/registration.hpp"
#include "io/points/point_collection.hpp"
#include "io/results/result_writer.hpp"

namespace gpudist {

/// Records which points a registration is of.
void record_points(const std::vector<io::PointCollection>& sides, io::ResultWriter& result);

/// Reads the HDF5 result of `register`, and refuses one that is not of `points`.
std::vector<Alignment> read_alignments(const Source& source, const io::PointCollection& points);

}  // namespace gpudist
