#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpudist/io/csv/csv_syntax.hpp"

namespace gpudist::io {

struct CsvRecord {
  std::string_view text;
  Index line = 0;  ///< where it starts, from 1
};

/// Goes through the records that are neither blank nor comments.
struct CsvCursor {
  std::string_view rest;
  char delimiter = ',';
  Index line = 1;

  /// Empty at the end of the text.
  std::optional<CsvRecord> next(CsvCells& cells);
};

/// The cells up to the last one that is not empty.
Index filled_width(const CsvCells& cells);

/// Where the table is in a text, as told from its first records.
struct CsvLayout {
  std::vector<std::string> header;  ///< empty if there is none
  Index columns = 0;
  Index defining_line = 0;         ///< the line that `columns` comes from
  CsvCursor rows;                  ///< at the first row of data
  std::vector<std::string> units;  ///< the row under the header, if that names units
};

CsvLayout detect_layout(std::string_view text);

/// Whether the cells from `first` on count up from `start`. pandas names columns 0, 1, 2, ....
bool counts_up(const CsvCells& cells, std::size_t first, Index start);
inline bool counts_from_zero(const CsvCells& cells, std::size_t first) {
  return counts_up(cells, first, 0);
}

}  // namespace gpudist::io
