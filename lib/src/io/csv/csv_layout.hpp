#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_cursor.hpp"

namespace gpudist::io {

/// Where the table is in a text, as told from its first records.
struct CsvLayout {
  char delimiter = ',';
  Index columns = 0;
  Index defining_line = 0;          ///< the line that `columns` comes from
  Index first_line = 1;             ///< the rows start here or below
  std::vector<std::string> header;  ///< a name for each column, or none
  std::vector<std::string> units;   ///< likewise, from a row under the header
  /// The header is a comment, as numpy.savetxt writes it, and so may be a remark instead.
  bool is_header_tentative = false;
  std::vector<CellKind> labelled_row;  ///< the first row's, if it starts with a label
  std::vector<std::string> left_out;   ///< what lies above the rows: "the header"

  /// "nm", from `x [nm]`, `x (nm)` or the row of units; empty if neither names one.
  std::string unit_of(Index column) const;
  /// Whether a record among the rows is a comment, and not a row with a label such as #3.
  bool is_comment(const CsvRecord& record) const;
};

/// Refuses a first row that may be names or data, unless `file.table` settles it.
CsvLayout detect_layout(const InputFile& file);

/// "id", "Sample ID", "image_id" and "imageId", but not "acid".
bool names_identifiers(std::string_view name);

/// Whether they are 0, 1, 2, ..., which pandas writes for columns that have no names.
bool are_positions(std::span<const std::string> names);

}  // namespace gpudist::io
