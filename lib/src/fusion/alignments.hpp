#pragma once

#include "io/points/point_collection.hpp"
#include "io/results/hdf5_result.hpp"
#include "fusion/registration.hpp"

namespace gpudist::io {

/// Records which points a registration is of.
void record_points(const std::vector<PointCollection>& sides, Hdf5Result& result);

/// Reads the HDF5 result of `register`, and refuses one that is not of `points`.
std::vector<Alignment> read_alignments(const Source& source, const PointCollection& points);

}  // namespace gpudist::io
