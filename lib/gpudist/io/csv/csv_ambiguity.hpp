#pragma once

// Numbers in a table that may be no data: names of columns, and numbers of rows. Where they could
// well be data they are read as such, and draw a warning.

#include "gpudist/io/csv/csv_table.hpp"

namespace gpudist::io {

/// For a table with row labels: refuses a long first row that looks like years or wavelengths, and
/// warns of a short one.
void refuse_scale_header(const CsvTable& table);

/// Of a first column that counts the rows, unless the table shows it is data.
void warn_of_row_numbers(const CsvTable& table);

/// Of whole numbers under a name such as `id`, from `first_column` on. Returns whether there are
/// any.
bool warn_of_identifiers(const CsvTable& table, Index first_column);

/// Warns of a last row of totals, and of a row of empty cells between others, which is a
/// spreadsheet's spacer, but also pandas' row of missing values.
void check_rows(const CsvTable& table);

}  // namespace gpudist::io
