#pragma once

// Private to io/. Looks into a file that is about to be changed, and follows no link.

#include <set>
#include <string>

#include "gpudist/source.hpp"
#include "io/hdf5/hdf5_handle.hpp"

namespace gpudist::io::hdf5 {

/// Opens the file of `target` for reading; empty if it is missing or has no bytes. Throws
/// InputError if it is not HDF5, with `remedy`, or if another program is writing it.
Handle open_target(const Source& target, const std::string& remedy);

/// The name by which the file that holds `object` was opened.
std::string file_of(hid_t object);

// These throw InputError for a damaged file.
std::set<std::string> member_names(hid_t group);
std::set<std::string> attribute_names(hid_t object);

/// Empty unless `name` is a hard link in `group`.
Handle own_member(hid_t group, const std::string& name);

inline bool is_group(const Handle& object) { return H5Iget_type(object.id()) == H5I_GROUP; }
inline bool is_dataset(const Handle& object) { return H5Iget_type(object.id()) == H5I_DATASET; }

}  // namespace gpudist::io::hdf5
