#pragma once

// Text into records, cells and numbers; csv_table.hpp builds on this.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpudist/io/files/input_file.hpp"
#include "gpudist/io/scalars.hpp"

namespace gpudist::io {

/// Cells without the spaces and quotes around them. Quotes inside are still doubled.
using CsvCells = std::vector<std::string_view>;

/// The whole file as UTF-8, without a byte order mark and with LF line ends.
std::string read_text(const InputFile& file);

/// Splits the record at the start of `text`, and returns its length with its line end. The
/// delimiter ' ' stands for any run of spaces and tabs.
std::size_t split_record(std::string_view text, char delimiter, CsvCells& cells);

/// A cell's text with its doubled quotes undone.
std::string unescaped(std::string_view cell);

/// Whether it is what R or a spreadsheet writes in place of a number: NA, #DIV/0!, ....
bool is_missing_value(std::string_view cell);

struct CsvNumber {
  ExactNumber value = 0;
  bool is_integer = false;  ///< written without a point or an exponent
};

/// Takes a point or a comma as the decimal mark, and true and false as 1 and 0.
std::optional<CsvNumber> parse_cell(std::string_view cell);

}  // namespace gpudist::io
