#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/scratch_file.hpp"
#include "io/csv/csv_table.hpp"
#include "io/input_policy.hpp"
#include "io/matrices/stored_matrix.hpp"

namespace gpudist::io {
namespace {

ScalarType infer_type(const CsvTable& table, const std::vector<Index>& places) {
  ExactNumber least = 0;
  ExactNumber most = 0;
  for (const Index place : places) {
    const CsvColumn& column = table.columns()[place];
    // R's row names are the numbers that were not counted.
    if (!column.is_whole || column.numbers < table.rows()) return ScalarType::float64;
    least = std::min(least, column.least);
    most = std::max(most, column.most);
  }
  if (least >= 0 && most <= UINT8_MAX) return ScalarType::uint8;
  if (least >= INT8_MIN && most <= INT8_MAX) return ScalarType::int8;
  // Read as bits, a negative word must not repeat its sign in a wider type.
  if (least < 0 && least >= INT16_MIN && most <= INT16_MAX) return ScalarType::int16;
  if (least < 0 && least >= INT32_MIN && most <= INT32_MAX) return ScalarType::int32;
  if (most <= INT64_MAX) return ScalarType::int64;
  return least >= 0 ? ScalarType::uint64 : ScalarType::float64;
}

/// The value's bytes as `type`, in the low end of a word.
std::uint64_t encoded(ExactNumber value, ScalarType type) {
  if (type == ScalarType::float64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (type == ScalarType::uint64) return static_cast<std::uint64_t>(value);
  return static_cast<std::int64_t>(value);
}

/// Keeps the numbers in memory or, if the memory limit forbids that, in a scratch file.
ByteReader parse_numbers(const CsvTable& table, const std::vector<Index>& places, ScalarType type) {
  const Index size = bytes_of(type);
  const Index total = table.rows() * std::ssize(places) * size;
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  const auto scratch = may_hold(table.policy(), static_cast<double>(total))
                           ? nullptr
                           : std::make_shared<ScratchFile>("the numbers of " + table.name());
  if (!scratch) bytes->reserve(total);
  table.for_each_row([&](const CsvRecord& row) {
    bytes->resize(bytes->size() + places.size() * size);
    std::byte* next = bytes->data() + bytes->size() - places.size() * size;
    for (const Index place : places) {
      const std::uint64_t word = encoded(table.number_in(row, place).value, type);
      std::memcpy(std::exchange(next, next + size), &word, size);
    }
    if (scratch && bytes->size() >= 256 * kKiB) scratch->append(std::exchange(*bytes, {}));
  });
  if (!scratch) {
    return [bytes](Index offset, Index count, std::uint8_t* out) {
      std::memcpy(out, bytes->data() + offset, count);
    };
  }
  scratch->append(*bytes);
  return [scratch](Index offset, Index count, std::uint8_t* out) {
    scratch->read(offset, std::as_writable_bytes(std::span(out, count)));
  };
}

ColumnNames column_names(const CsvTable& table, const std::vector<Index>& places) {
  const CsvLayout& layout = table.layout();
  ColumnNames found{.are_tentative = layout.is_header_tentative};
  for (const Index place : layout.header.empty() ? std::vector<Index>() : places) {
    found.names.push_back(layout.header[place]);
    found.units.push_back(layout.unit_of(place));
  }
  return are_positions(found.names) ? ColumnNames{} : found;
}

}  // namespace

MatrixSource csv_matrix(const CsvTable& table, const DataColumns& data, bool transpose) {
  StoredMatrix stored{
      table.name(), infer_type(table, data.places), {table.rows(), std::ssize(data.places)}};
  read_from_bytes(stored, parse_numbers(table, data.places, stored.type));
  MatrixSource matrix = as_rows(std::move(stored), transpose);
  matrix.is_text = true;
  if (!transpose) matrix.header = column_names(table, data.places);
  matrix.header.are_chosen = !table.choice().columns.empty();
  matrix.left_out = data.left_out;
  remark_left_out(table.policy(), table.name(), data.left_out);
  return matrix;
}

MatrixSource csv_matrix(const InputFile& file, bool transpose) {
  const CsvTable table(file);
  return csv_matrix(table, data_columns(table), transpose);
}

}  // namespace gpudist::io
