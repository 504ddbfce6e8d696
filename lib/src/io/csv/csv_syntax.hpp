#pragma once

// Text into records, cells and numbers; csv_table.hpp builds on this.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/scalars.hpp"
#include "io/files/text_reader.hpp"

namespace gpudist::io {

/// Cells without the spaces and quotes around them. Quotes inside are still doubled.
using CsvCells = std::vector<std::string_view>;

/// Splits the record at the start of `text`, and returns its length with its line end. The
/// delimiter ' ' stands for any run of spaces and tabs.
std::size_t split_record(std::string_view text, char delimiter, CsvCells& cells);

/// A cell's text with its doubled quotes undone.
std::string unescaped(std::string_view cell);

/// The cells up to the last one that is not empty.
Index filled_width(const CsvCells& cells);

/// A cell as a message can show it: quoted, short, and on one line.
std::string shown(std::string_view cell);

struct CsvNumber {
  ExactNumber value = 0;
  bool is_integer = false;  ///< written without a point or an exponent
};

/// Takes a point or a comma as the decimal mark, and true and false as 1 and 0.
std::optional<CsvNumber> parse_cell(std::string_view cell);

/// `missing` (NA, None, #DIV/0!) and `quantity` (70 kg, 5%) stand where a number should: they are
/// faulty data, and never a reason to leave a row or a column out.
enum class CellKind : std::uint8_t { empty, number, missing, quantity, word };

/// For a cell that is no number.
CellKind kind_of_text(std::string_view cell);

}  // namespace gpudist::io
