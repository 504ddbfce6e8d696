#pragma once

// The attributes that decide a result, and when two results agree in them.

#include "gpudist/result.hpp"
#include "io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

/// Those of the result in `group`, without the user's own attributes; none if it is no result.
Attributes read_parameters(const Hdf5Object& group);
/// All attributes, whoever wrote them.
Attributes read_attributes(const Hdf5Object& object);

/// For messages. An absent parameter shows as its default, or as "none".
std::string parameter_text(const Attributes& parameters, const std::string& name);

/// An absent parameter counts as its default, and the spelling of a metric does not count.
std::vector<std::string> differing_parameters(const Attributes& first, const Attributes& second);

}  // namespace gpudist::io
