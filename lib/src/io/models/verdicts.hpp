#pragma once

#include <map>
#include <string>

#include "io/models/model.hpp"

namespace gpudist::io {

/// By each tensor's name, in words: its role, its output axis, and what showed them.
std::map<std::string, std::string> verdicts(const Model& model);

}  // namespace gpudist::io
