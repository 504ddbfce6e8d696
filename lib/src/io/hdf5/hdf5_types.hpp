#pragma once

// Private to io/, like hdf5_handle.hpp.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/hdf5_handle.hpp"

namespace gpudist::io::hdf5 {

/// The type that holds every value of a stored type; empty if those are not plain numbers.
std::optional<ScalarType> scalar_type(const Handle& stored);

/// "uint8", "string", "compound".
std::string type_name(const Handle& stored);

/// What to ask HDF5 for, to get the values of `stored` as its scalar type `type`.
Handle reading_type(const Handle& stored, ScalarType type);

/// Decodes `count` strings of fixed or variable length, which `read` fetches as type `stored`.
std::vector<std::string> read_strings(const Handle& stored, Index count,
                                      const std::function<void(void* out)>& read);

}  // namespace gpudist::io::hdf5
