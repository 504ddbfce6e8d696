#pragma once

// Private to io/: no header that other folders include may include this one.

#include <set>
#include <string>

#include "io/hdf5/hdf5_output.hpp"
#include "io/results/destination.hpp"

/// How a result shares a group with the user's own data: it lists the names that are its own, and
/// a later result may replace those and no others.
namespace gpudist::io::hdf5 {

inline constexpr const char* kTimingsGroup = "timings";
inline constexpr const char* kChecksum = "checksum";  ///< an attribute of that group

struct GroupNames {
  std::set<std::string> members;
  std::set<std::string> attributes;
};

/// The group at `target.path`, or an empty handle if it has yet to be created. Throws InputError
/// if the file is not HDF5, or the path cannot be a group of it.
Handle open_target_group(const Source& target);

/// The names that stay in the destination's group. Unless it allows overwriting, throws InputError
/// if anything but one earlier result would be lost.
GroupNames foreign_names(const Destination& destination);

/// Throws InputError if a name is in both.
void refuse_collisions(const Source& target, const GroupNames& foreign, const GroupNames& wanted);

/// The names in `group` that belong to the result there, if there is one.
GroupNames earlier_result(hid_t group);

/// Whether `name` is one of the datasets in a result's timings.
bool is_phase(const std::string& name);

/// `datasets` are the paths of all datasets but the timings.
void record_result_names(const Output& output, hid_t timings, const GroupNames& names,
                         const std::set<std::string>& datasets);
void remove_earlier_result(const Output& output, hid_t group);

}  // namespace gpudist::io::hdf5
