#pragma once

// Private to io/. What input_policy.hpp means for HDF5.

#include <string>

#include "gpudist/io/hdf5/hdf5_handle.hpp"
#include "gpudist/io/shape.hpp"

namespace gpudist::io::hdf5 {

/// Opens the object at `path`; empty if that fails. Unless the policy allows it, refuses one that
/// lies in another file or keeps its values there, without opening that file.
Handle open_within_policy(const Handle& file, const std::string& path, const std::string& name);

/// size_fault() for a dataset of the stored `shape`.
std::string dataset_size_fault(const Handle& dataset, const Shape& shape, const std::string& name);

}  // namespace gpudist::io::hdf5
