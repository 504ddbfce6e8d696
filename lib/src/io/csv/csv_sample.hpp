#pragma once

// The first records of a file, from which its layout is told.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "io/csv/csv_cursor.hpp"

namespace gpudist::io {

/// A record that is not blank.
struct SampleRow {
  explicit SampleRow(const CsvRecord& record);

  Index line = 0;
  std::vector<std::string> cells;
  std::vector<CellKind> kinds;
  Index width = 0;                   ///< without the empty cells at its end
  bool is_quoted = false;            ///< its first cell, beside a number that is not: R's row names
  bool has_other_delimiter = false;  ///< than spaces

  Index count(CellKind kind) const { return std::ranges::count(kinds, kind); }
  bool has_numbers() const { return count(CellKind::number) > 0; }
  bool starts_with_label() const { return kinds[0] == CellKind::word || is_quoted; }
};

struct CsvSample {
  char delimiter = ',';
  bool is_delimiter_stated = false;  ///< by the first line
  std::vector<SampleRow> rows;
  std::vector<SampleRow> hashed;  ///< the last few lines with # above the first row of numbers
};

/// Takes the delimiter that cuts the most of the table into numbers.
CsvSample take_sample(const InputFile& file);

/// The width of the table that the rows end in.
Index table_width(std::span<const SampleRow> rows);

/// Whether a record starts with a whole number in quotes, and has another number without them.
bool has_quoted_row_number(const CsvRecord& record);

// Rows that may be data or not. Nothing here decides: each doubt ends in a refusal that names the
// option which settles it.

/// Whether the numbers of the first row could name the columns: 0, 1, 2, or years or wavelengths.
bool may_be_names(std::span<const SampleRow> rows);

[[noreturn]] void refuse_first_row(const InputFile& file, const SampleRow& row);

/// Refuses a row with a label such as Total. `others` is the slice of the rows without it.
void refuse_summary_row(const InputFile& file, const SampleRow& row, std::string_view others);

}  // namespace gpudist::io
