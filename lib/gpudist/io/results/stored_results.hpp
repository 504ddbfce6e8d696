#pragma once

// Results that gpudist has put in a file, perhaps beside its inputs.

#include <string>
#include <vector>

#include "gpudist/io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

/// The paths of the groups that have the timings of a result among these datasets.
std::vector<std::string> result_paths(const std::vector<Hdf5Object>& datasets);

/// Like `group.datasets()`, without the results in groups below it. So a command that adds its
/// result to its input can be repeated.
std::vector<Hdf5Object> input_datasets(const Hdf5Object& group);

struct DatasetSearch {
  std::vector<Hdf5Object> datasets;
  std::vector<std::string> external;  ///< the paths that were passed over
};

/// The same, for a caller that picks one of them. Data in other files is passed over, with a
/// warning if there is anything to pick.
DatasetSearch search_datasets(const Hdf5Object& group);

}  // namespace gpudist::io
