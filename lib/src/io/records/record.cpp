#include "io/records/record.hpp"

#include <algorithm>

#include "io/matrices/matrix_source.hpp"
#include "io/results/stored_results.hpp"
#include "io/scalars.hpp"

namespace gpudist::io {
namespace {

Record npy_record(const InputFile& file) {
  const MatrixSource matrix = open_matrix(file, false);
  Record record{.name = file.name, .shape = {matrix.rows.rows}, .row_text = row_from_zero};
  if (!matrix.is_vector) record.shape.push_back(matrix.columns);
  record.numbers = [matrix] {
    std::vector<std::uint8_t> bytes(matrix.rows.rows * matrix.rows.row_bytes);
    matrix.rows.read(0, matrix.rows.rows, bytes.data());
    return as_doubles(matrix.type, bytes.data(), matrix.rows.rows * matrix.columns);
  };
  return record;
}

Record open_hdf5(const InputFile& file, const std::string& path) {
  const Hdf5Object object = Hdf5Object(file).at(path);
  Record record = hdf5_record(object);
  const std::vector<Hdf5Object> datasets = search_datasets(object);
  if (datasets.size() != 1) return record;
  Record only = hdf5_record(datasets[0]);
  if (only.elements) return record;  // it may be a field of a struct array
  if (only.unit.empty()) only.unit = record.unit;
  return only;
}

}  // namespace

Record Record::at(const std::string& key) const {
  if (std::optional<Record> found = find(key)) return std::move(*found);
  throw InputError(name, " has no '", key, "'; ", contents_or_shape());
}

std::vector<double> Record::read() const {
  if (!numbers) throw InputError(name, " is not an array of real numbers; save it as one");
  return numbers();
}

bool Record::is_vector() const {
  return size() <= 1 || (shape.size() <= 2 && std::ranges::max(shape) == size());
}

std::string Record::contents_or_shape() const {
  if (contents) return contents();
  return numbers ? "it is an array of " + shape_text(shape) : "it holds no plain numbers";
}

Record open_record(const Source& source) { return open_record(open_input(source), source.path); }

Record open_record(const InputFile& file, const std::string& path) {
  if (file.kind == FileKind::text) return csv_record(file);
  if (file.kind == FileKind::npy) return npy_record(file);
  if (file.kind == FileKind::hdf5) return open_hdf5(file, path);
  if (!is_mat5(file)) refuse_kind(file);
  Record record = mat5_record(file);
  for (const std::string& link : split(path, '/')) {
    if (!link.empty()) record = record.at(link);
  }
  return record;
}

std::string row_from_zero(Index row) { return concat("row ", row, " (from 0)"); }
std::string row_from_one(Index row) { return concat("row ", row + 1, " (from 1)"); }

std::vector<double> from_column_major(const std::vector<double>& values, const Shape& shape) {
  std::vector<double> turned(values.size());
  for (Index stored = 0; stored < std::ssize(values); ++stored) {
    Index rest = stored;
    Index place = 0;
    for (const Index length : shape) {
      place = place * length + rest % length;
      rest /= length;
    }
    turned[place] = values[stored];
  }
  return turned;
}

std::vector<double> as_doubles(ScalarType type, const void* values, Index count) {
  std::vector<double> doubles(count);
  for (Index i = 0; i < count; ++i) {
    doubles[i] = static_cast<double>(value_at(type, static_cast<const std::uint8_t*>(values), i));
  }
  return doubles;
}

}  // namespace gpudist::io
