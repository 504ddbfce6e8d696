#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

struct ColumnNames {
  std::vector<std::string> names;  ///< one for each column, or none
  std::vector<std::string> units;  ///< as the file spells them; empty where it names none
  bool are_tentative = false;      ///< they come from a comment, which may be a remark
  bool are_chosen = false;         ///< the user has put the columns in order
};

/// For each column of `model`, the place of the one with its name in `other`. Empty if columns
/// count by position. Refuses different sets of names or units, with `remedy` as the way out.
std::optional<std::vector<Index>> match_by_name(const ColumnNames& model,
                                                const std::string& model_file,
                                                const ColumnNames& other,
                                                const std::string& other_file,
                                                const std::string& remedy);

}  // namespace gpudist::io
