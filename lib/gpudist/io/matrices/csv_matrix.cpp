#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "gpudist/io/csv/csv_table.hpp"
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

/// pandas and R leave the labels' column without a name. Otherwise one number in it makes it data,
/// so that a mistyped cell cannot drop a column.
bool has_row_labels(const CsvTable& table) {
  if (!table.header.empty() && table.header[0].empty()) return true;
  if (table.columns < 2 || table.rows.empty()) return false;
  if (find_column(table, "name") == 0) return true;
  CsvCells cells;
  return std::ranges::all_of(table.rows, [&](const CsvRecord& row) {
    split_row(table, row, cells);
    return !cells[0].empty() && !parse_cell(cells[0]);
  });
}

}  // namespace

MatrixSource csv_matrix(const CsvTable& table, bool transpose) {
  refuse_numbered_header(table);
  const Index first_column = has_row_labels(table) ? 1 : 0;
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

}  // namespace gpudist::io
