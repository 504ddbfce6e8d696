#pragma once

// Private to io/. Virtual datasets and external storage, for which HDF5 makes up whatever it does
// not find.

#include <functional>
#include <string>

#include "io/hdf5/hdf5_handle.hpp"

namespace gpudist::io::hdf5 {

using SourceVisitor = std::function<void(const Handle& dataset, const std::string& name)>;

/// Visits the datasets that store the values of `dataset`: usually itself alone. Refuses one that
/// is its own source and, unless it `allows_gaps`, one whose sources leave values out.
void for_each_stored_source(const Handle& dataset, const std::string& name, bool allows_gaps,
                            const SourceVisitor& visit);

}  // namespace gpudist::io::hdf5
