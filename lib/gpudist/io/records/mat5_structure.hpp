#pragma once

#include "gpudist/io/files/input_file.hpp"

namespace gpudist::io {

/// Refuses a MAT v5 file that is cut, nested too deeply, or holds less than its arrays declare.
/// matio believes every declared size, and makes up the values that are missing.
/// With a name, this checks that variable alone, and inflates it to its last value.
void check_mat5_structure(const InputFile& file, std::string_view variable_name = {});

[[noreturn]] void refuse_damaged_mat5(const std::string& name);

}  // namespace gpudist::io
