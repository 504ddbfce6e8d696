#pragma once

// Numbers in a table that may be no data: names of columns, and numbers of rows.

#include "gpudist/io/csv/csv_table.hpp"

namespace gpudist::io {

/// pandas names columns 0, 1, 2, .... Refuses such a first row, unless the table shows it is data.
void refuse_numbered_header(const CsvTable& table);

/// For a table with row labels: refuses a first row that looks more like years or wavelengths than
/// like the rows below it.
void refuse_scale_header(const CsvTable& table);

/// Refuses a first column that counts the rows, unless the table shows it is data.
void refuse_row_numbers(const CsvTable& table);

/// Whether the first column holds numbers under a name such as `id`; this draws a warning. Refuses
/// such a column in any other place.
bool starts_with_identifiers(const CsvTable& table);

/// Refuses a last row of totals. Warns of a row of empty cells between others, which is a
/// spreadsheet's spacer, but also pandas' row of missing values.
void check_rows(const CsvTable& table);

}  // namespace gpudist::io
