#pragma once

// What pandas' to_hdf writes: a frame's columns lie in one dataset for each type.

#include <optional>

#include "io/matrices/matrix_source.hpp"

namespace gpudist::io {

/// The frame that `object` is, or that is all it holds.
std::optional<Hdf5Object> find_frame(const Hdf5Object& object);

/// The frame's columns of numbers in its own order, without its index.
MatrixSource frame_matrix(const Hdf5Object& frame, const TableChoice& choice, bool transpose);

}  // namespace gpudist::io
