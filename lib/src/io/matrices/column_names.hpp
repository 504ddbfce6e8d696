#pragma once

#include "gpudist/io/matrices/descriptors.hpp"

namespace gpudist::io {

/// For each column of `model`, the place of the one with its name in `other`. Empty if columns
/// count by position. Refuses different sets of names or units, with `remedy` as the way out.
std::optional<std::vector<Index>> match_by_name(const ColumnNames& model,
                                                const std::string& model_file,
                                                const ColumnNames& other,
                                                const std::string& other_file,
                                                const std::string& remedy);

}  // namespace gpudist::io
