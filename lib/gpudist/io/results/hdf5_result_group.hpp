#pragma once

// Private to io/: no header that other folders include may include this one.

#include <set>
#include <string>

#include "gpudist/io/files/source.hpp"
#include "gpudist/io/hdf5/hdf5_output.hpp"

/// How a result shares a group with the user's own data: it lists the names that are its own, and
/// a later result may replace those and no others.
namespace gpudist::io::hdf5 {

inline constexpr const char* kTimingsGroup = "timings";

struct GroupNames {
  std::set<std::string> members;
  std::set<std::string> attributes;
};

/// The names in the group `target` that belong to no result; none if the group does not exist.
/// Throws InputError if the file is not HDF5, or the path cannot be a group of it.
GroupNames foreign_names(const Source& target);

/// Throws InputError if a name is in both.
void refuse_collisions(const Source& target, const GroupNames& foreign, const GroupNames& wanted);

/// The names in `group` that belong to the result there, if there is one.
GroupNames earlier_result(hid_t group);

void record_result_names(const Output& output, hid_t timings, const GroupNames& names);
void remove_earlier_result(const Output& output, hid_t group);

}  // namespace gpudist::io::hdf5
