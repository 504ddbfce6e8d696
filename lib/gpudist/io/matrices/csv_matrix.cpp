#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "gpudist/core/error.hpp"
#include "gpudist/core/text.hpp"
#include "gpudist/io/csv/csv_ambiguity.hpp"
#include "gpudist/io/matrices/stored_matrix.hpp"

namespace gpudist::io {
namespace {

template <class Visit>
void for_each_number(const CsvTable& table, Index first_column, Visit visit) {
  CsvCells cells;
  for (const CsvRecord& row : table.rows) {
    split_row(table, row, cells);
    for (Index column = first_column; column < table.columns; ++column) {
      visit(number_in(table, row, cells, column));
    }
  }
}

ScalarType infer_type(const CsvTable& table, Index first_column) {
  bool are_whole = true;
  ExactNumber least = 0;
  ExactNumber most = 0;
  for_each_number(table, first_column, [&](const CsvNumber& number) {
    // numpy.savetxt writes 7 as 7.0e+00. From 2^53 on, such a number may have been rounded.
    const auto real = static_cast<double>(number.value);
    are_whole =
        are_whole && (number.is_integer || (std::abs(real) < 0x1p53 && real == std::trunc(real)));
    least = std::min(least, number.value);
    most = std::max(most, number.value);
  });
  if (!are_whole) return ScalarType::float64;
  if (least >= 0 && most <= UINT8_MAX) return ScalarType::uint8;
  if (least >= INT8_MIN && most <= INT8_MAX) return ScalarType::int8;
  if (most <= INT64_MAX) return ScalarType::int64;
  return least >= 0 ? ScalarType::uint64 : ScalarType::float64;
}

/// The value's bytes as `type`, in the low end of a word.
std::uint64_t encoded(ExactNumber value, ScalarType type) {
  if (type == ScalarType::float64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (type == ScalarType::uint64) return static_cast<std::uint64_t>(value);
  return static_cast<std::int64_t>(value);
}

/// Missing values, percentages and prices are faulty data, and no names.
bool is_name(std::string_view cell) {
  constexpr std::string_view kSigns = "%$\u20ac\u00a3";
  std::string bare(cell);
  std::erase_if(bare, [&](char byte) { return kSigns.find(byte) != std::string_view::npos; });
  return !is_missing_value(cell) && !parse_cell(bare);
}

/// One number in the first column makes it data, so that a mistyped cell cannot drop a column. R
/// tells its row numbers from data by quoting them.
bool start_with_labels(const CsvTable& table, std::span<const CsvRecord> rows) {
  CsvCells cells;
  bool has_name = false;
  for (const CsvRecord& row : rows) {
    split_row(table, row, cells);
    const bool is_quoted_alone =
        row.text.starts_with('"') && std::ranges::count(row.text, '"') == 2;
    const bool is_row_number = is_quoted_alone && parse_number<Index>(cells[0]);
    if (cells[0].empty() || (parse_cell(cells[0]) && !is_row_number)) return false;
    has_name = has_name || is_row_number || is_name(cells[0]);
  }
  return has_name;
}

/// pandas and R leave the labels' column without a name.
bool has_row_labels(const CsvTable& table) {
  if (!table.header.empty() && table.header[0].empty()) return true;
  if (table.columns < 2 || table.rows.empty()) return false;
  return find_column(table, "name") == 0 || start_with_labels(table, table.rows);
}

/// Columns may have numbers for names, such as years. Only the cell above the labels shows that.
bool starts_with_numeric_header(const CsvTable& table) {
  constexpr std::array kTitles{"", "name", "id", "label", "sample", "index"};
  if (!table.header.empty() || table.rows.size() < 2 || table.columns < 2) return false;
  const auto below = std::span(table.rows).subspan(1);
  CsvCells cells;
  Index position = 0;
  const bool is_numbered = std::ranges::all_of(below, [&](const CsvRecord& row) {
    split_row(table, row, cells);
    return cells[0] == std::to_string(position++);
  });
  split_row(table, table.rows[0], cells);
  if (is_numbered) return cells[0].empty() && below.size() > 1;
  if (!start_with_labels(table, below)) return false;
  if (std::ranges::count(kTitles, header_key(cells[0])) > 0) return true;
  refuse_scale_header(table);
  return false;
}

MatrixSource numbers_of(const CsvTable& table, Index first_column, bool transpose) {
  StoredMatrix stored{table.name,
                      infer_type(table, first_column),
                      {std::ssize(table.rows), table.columns - first_column}};

  const Index size = bytes_of(stored.type);
  const auto bytes =
      std::make_shared<std::vector<std::uint8_t>>(element_count(stored.shape, table.name) * size);
  std::uint8_t* next = bytes->data();
  for_each_number(table, first_column, [&](const CsvNumber& number) {
    const std::uint64_t word = encoded(number.value, stored.type);
    std::memcpy(next, &word, size);
    next += size;
  });
  read_from_bytes(stored, [bytes](Index offset, Index count, std::uint8_t* out) {
    std::memcpy(out, bytes->data() + offset, count);
  });
  MatrixSource matrix = as_rows(std::move(stored), transpose);
  matrix.is_text = true;
  return matrix;
}

}  // namespace

MatrixSource csv_matrix(const CsvTable& table, bool transpose, bool shape_is_known) {
  if (!shape_is_known) refuse_numbered_header(table);
  check_rows(table);
  if (!starts_with_numeric_header(table)) {
    const Index labels = has_row_labels(table) ? 1 : 0;
    if (!shape_is_known && !warn_of_identifiers(table, labels) && labels == 0) {
      warn_of_row_numbers(table);
    }
    return numbers_of(table, labels, transpose);
  }
  CsvTable body = table;
  body.rows.erase(body.rows.begin());
  return numbers_of(body, 1, transpose);
}

}  // namespace gpudist::io
