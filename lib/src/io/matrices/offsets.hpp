#pragma once

#include <string_view>
#include <vector>

#include "io/records/record.hpp"

namespace gpudist::io {

/// Where each set starts among `rows` rows, and then `rows`. Refuses any other list, naming its
/// first wrong entry. Running totals are offsets without the first 0. `noun` is what a row holds.
std::vector<Index> read_offsets(const Record& list, Index rows, std::string_view noun,
                                bool are_totals = false);

}  // namespace gpudist::io
