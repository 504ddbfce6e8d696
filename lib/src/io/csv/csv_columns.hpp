#pragma once

#include <string>
#include <vector>

#include "io/csv/csv_table.hpp"

namespace gpudist::io {

struct DataColumns {
  std::vector<Index> places;
  std::vector<std::string> left_out;  ///< the table's own, then "the text column 'species'"
};

/// The columns that the user chose, or else all but those of text and of identifiers. Refuses a
/// column that may be data or not.
DataColumns data_columns(const CsvTable& table);

}  // namespace gpudist::io
