#include "io/matrices/matrix_source.hpp"

#include <cstring>

#include "io/records/record.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {

MatrixSource open_matrix(const Source& source, bool transpose) {
  return open_matrix(open_input(source), source.path, transpose);
}

MatrixSource open_matrix(const InputFile& file, const std::string& path, bool transpose) {
  if (has_variables(file)) return record_matrix(open_record(file, path), transpose);
  if (file.kind != FileKind::hdf5) return open_matrix(file, transpose);
  return hdf5_matrix(Hdf5Object(file).at(path), transpose);
}

MatrixSource open_matrix(const InputFile& file, bool transpose) {
  if (file.kind == FileKind::hdf5) return hdf5_matrix(Hdf5Object(file), transpose);
  if (file.kind == FileKind::npy) return npy_matrix(file, read_npy_header(file), transpose);
  if (file.kind == FileKind::vectors) return vector_matrix(file, transpose);
  if (file.kind == FileKind::text) return csv_matrix(file, transpose);
  if (file.kind != FileKind::memory) refuse_kind(file);
  if (file.arrays.size() > 1) throw InputError(file.name, " has several arrays; give one");
  return memory_matrix(file, file.arrays[0], transpose);
}

MatrixSource memory_matrix(const InputFile& file, const Array& array, bool transpose) {
  const auto* data = static_cast<const std::uint8_t*>(array.data);
  const cuda::Context* gpu = array.is_on_device ? file.policy.gpu : nullptr;
  StoredMatrix stored{array.name.empty() ? file.name : array.name, array.type, array.shape};
  read_from_bytes(stored, rows_in_memory({data, array.rows() * array.row_bytes(), 1}, gpu).read);
  MatrixSource matrix = as_rows(std::move(stored), transpose);
  if (!transpose) matrix.rows = rows_in_memory({data, array.rows(), array.row_bytes()}, gpu);
  return matrix;
}

MatrixSource with_columns(const MatrixSource& matrix, const std::vector<Index>& places) {
  const Index size = bytes_of(matrix.type);
  MatrixSource chosen = matrix;
  chosen.columns = std::ssize(places);
  chosen.rows = converted(matrix.rows, chosen.columns * size,
                          [places, size](Index /*row*/, const std::uint8_t* in, std::uint8_t* out) {
                            for (const Index place : places) {
                              std::memcpy(out, in + place * size, size);
                              out += size;
                            }
                          });
  if (matrix.header.names.empty()) return chosen;
  chosen.header.names = chosen.header.units = {};
  for (const Index place : places) {
    chosen.header.names.push_back(matrix.header.names[place]);
    chosen.header.units.push_back(matrix.header.units[place]);
  }
  return chosen;
}

MatrixSource chosen_part(MatrixSource matrix, const TableChoice& choice, bool is_transposed) {
  if (matrix.is_text || !choice.is_given()) return matrix;
  if (choice.header) choice.refuse_for(matrix.name);
  if (is_transposed) {
    throw InputError(choice.given_field(),
                     " goes with `transpose` only for a text table; leave one out");
  }
  matrix.rows = row_range(matrix.rows, choice.rows_of(matrix.name, matrix.rows.rows));
  if (choice.columns.empty()) return matrix;
  matrix.header.are_chosen = true;
  return with_columns(matrix, choice.columns_of(matrix.name, matrix.columns, matrix.header.names));
}

std::optional<double> first_value(const MatrixSource& matrix,
                                  const std::function<bool(Index, double)>& is_sought) {
  const Index step = std::min(matrix.rows.rows, divide_up(256 * kKiB, matrix.rows.row_bytes));
  std::vector<std::uint8_t> block(step * matrix.rows.row_bytes);
  for (Index first = 0; first < matrix.rows.rows; first += step) {
    const Index rows = std::min(step, matrix.rows.rows - first);
    matrix.rows.read(first, rows, block.data());
    const auto values = as_doubles(matrix.type, block.data(), rows * matrix.columns);
    for (Index at = 0; at < std::ssize(values); ++at) {
      if (is_sought(at % matrix.columns, values[at])) return values[at];
    }
  }
  return std::nullopt;
}

std::string shape_and_type(const MatrixSource& matrix) {
  Shape shape{matrix.rows.rows};
  if (!matrix.is_vector) shape.push_back(matrix.columns);
  return concat(shape_text(shape), " ", name(matrix.type),
                matrix.left_out.empty() ? "" : " without " + listed(matrix.left_out));
}

}  // namespace gpudist::io
