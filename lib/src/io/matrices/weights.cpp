#include "io/matrices/matrix_source.hpp"

#include <algorithm>

#include "io/csv/csv_table.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

/// The header of a column of weights names no column of the data, but its labels do. A column of
/// notes may come first, so the labels are those that name any, or else the first text.
ColumnNames labels_of(const CsvTable& table, const ColumnNames& model) {
  const auto is_known = [&](const std::string& label) {
    return std::ranges::count(model.names, header_key(label), header_key) > 0;
  };
  std::vector<std::string> labels;
  for (Index place = 0; place < std::ssize(table.columns()); ++place) {
    if (table.columns()[place].numbers > 0 && !table.columns()[place].is_text()) continue;
    const std::vector<std::string> texts = table.texts(place);
    if (is_known(texts[0]) || (labels.empty() && !texts[0].empty())) labels = texts;
    if (is_known(texts[0])) break;
  }
  return {labels, std::vector<std::string>(labels.size())};
}

MatrixSource open_weights(const Source& source, const ColumnNames& model) {
  const InputFile file = open_input(source);
  if (file.kind != FileKind::text) return open_matrix(file, source.path, false);
  const CsvTable table(file);
  MatrixSource weights = csv_matrix(table, data_columns(table), false);
  if (weights.columns == 1)
    weights.header = table.rows() > 1 ? labels_of(table, model) : ColumnNames{};
  return weights;
}

}  // namespace

std::vector<double> read_weights(Source source, const MatrixSource& rows) {
  source.table.shape_is_known = true;
  const MatrixSource matrix = open_weights(source, rows.header);
  const Index count = matrix.rows.rows * matrix.columns;
  if (count != rows.columns || (matrix.rows.rows != 1 && matrix.columns != 1)) {
    throw InputError(matrix.name, " (", shape_and_type(matrix), ") holds ",
                     counted(count, "weight"), " for ", counted(rows.columns, "column"),
                     "; give one for each, in a row or a column");
  }
  std::vector<std::uint8_t> bytes(count * bytes_of(matrix.type));
  matrix.rows.read(0, matrix.rows.rows, bytes.data());
  const Numbers stored = as_doubles(matrix.type, bytes.data(), count);
  const auto order = match_by_name(rows.header, rows.name, matrix.header, matrix.name,
                                   "name the weights after the columns, or give them no names");
  if (!order) return {stored.begin(), stored.end()};
  std::vector<double> weights;
  for (const Index place : *order) weights.push_back(stored[place]);
  return weights;
}

}  // namespace gpudist::io
