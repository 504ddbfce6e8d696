#pragma once

#include <optional>
#include <string>

#include "io/files/input_file.hpp"

namespace gpudist::io {

/// For a model in a format that is not read: what it is, and a command that converts it.
std::optional<std::string> conversion_advice(const InputFile& file);

}  // namespace gpudist::io
