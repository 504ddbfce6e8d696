#pragma once

// Results that gpudist has put in a file, perhaps beside its inputs.

#include <string>
#include <vector>

#include "gpudist/result.hpp"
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

// The attributes that decide a result, and when two results agree in them.

/// Those of the result in `group`, without the user's own attributes; none if it is no result.
Attributes read_parameters(const Hdf5Object& group);
/// All attributes, whoever wrote them.
Attributes read_attributes(const Hdf5Object& object);

/// For messages. An absent parameter shows as its default, or as "none".
std::string parameter_text(const Attributes& parameters, const std::string& name);

/// An absent parameter counts as its default, and the spelling of a metric does not count.
std::vector<std::string> differing_parameters(const Attributes& first, const Attributes& second);

}  // namespace gpudist::io
