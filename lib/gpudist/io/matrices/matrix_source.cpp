#include "gpudist/io/matrices/matrix_source.hpp"

#include "gpudist/io/records/record.hpp"

namespace gpudist::io {

MatrixSource open_matrix(const Source& source, bool transpose) {
  const InputFile file = open_input(source);
  if (is_mat5(file)) return mat5_matrix(open_record(file, source.path), transpose);
  if (source.path.empty()) return open_matrix(file, transpose);
  return hdf5_matrix(Hdf5Object(file).at(source.path), transpose);
}

MatrixSource open_matrix(const InputFile& file, bool transpose) {
  if (file.kind == FileKind::hdf5) return hdf5_matrix(Hdf5Object(file), transpose);
  if (file.kind == FileKind::npy) return npy_matrix(file, read_npy_header(file), transpose);
  if (file.kind == FileKind::text) return csv_matrix(read_csv(file), transpose);
  refuse_kind(file);
}

std::string shape_and_type(const MatrixSource& matrix) {
  Shape shape{matrix.rows.rows};
  if (!matrix.is_vector) shape.push_back(matrix.columns);
  return concat(shape_text(shape), " ", name(matrix.type));
}

}  // namespace gpudist::io
