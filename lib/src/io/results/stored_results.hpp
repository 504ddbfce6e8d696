#pragma once

// Results that gpudist has put in a file, perhaps beside its inputs.

#include <string>
#include <vector>

#include "io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

/// The paths of the groups that have the timings of a result among these datasets.
std::vector<std::string> result_paths(const std::vector<Hdf5Object>& datasets);

/// The `datasets` of `group` without the members of results, so that a command that adds its result
/// to its input can be repeated. The result of `group` itself stays if there is no other table.
std::vector<Hdf5Object> without_results(const Hdf5Object& group, std::vector<Hdf5Object> datasets);

/// `group.datasets()` without results.
std::vector<Hdf5Object> input_datasets(const Hdf5Object& group);

/// The same, for a caller that picks one of them. There are none if data in other files was passed
/// over, because that may be the one that is meant.
std::vector<Hdf5Object> search_datasets(const Hdf5Object& group);

}  // namespace gpudist::io
