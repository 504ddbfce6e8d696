#pragma once

#include <string>

#include "gpudist/core/row_source.hpp"
#include "gpudist/core/scalar_type.hpp"
#include "gpudist/io/csv/csv_table.hpp"
#include "gpudist/io/files/input_file.hpp"
#include "gpudist/io/files/source.hpp"
#include "gpudist/io/hdf5/hdf5_object.hpp"
#include "gpudist/io/matrices/npy_header.hpp"
#include "gpudist/io/shape.hpp"

namespace gpudist::io {

/// A matrix of numbers in a file of any kind. It keeps its file open.
struct MatrixSource {
  std::string name;  ///< FILE:/path, for messages
  ScalarType type = ScalarType::uint8;
  Index columns = 0;
  RowSource rows;          ///< in this machine's byte order
  bool is_vector = false;  ///< stored with one axis, and read as one column
  bool is_text = false;    ///< then `type` is only the narrowest that holds the numbers
};

/// A dataset itself, or the one that a group holds.
Hdf5Object only_dataset(const Hdf5Object& object);

/// A file or group stands for its only dataset. `transpose` reads columns as rows.
MatrixSource open_matrix(const Source& source, bool transpose);

// The same for each kind of file. A MATLAB dataset has the shape that MATLAB shows.
MatrixSource open_matrix(const InputFile& file, bool transpose);
MatrixSource hdf5_matrix(const Hdf5Object& object, bool transpose);
MatrixSource npy_matrix(const InputFile& file, const NpyHeader& header, bool transpose);
/// A caller that checks the shape would notice a row or column too many, so with `shape_is_known`
/// numbers that could be names of columns or rows count as data.
MatrixSource csv_matrix(const CsvTable& table, bool transpose, bool shape_is_known = false);

/// "100 x 32 uint8".
std::string shape_and_type(const MatrixSource& matrix);

}  // namespace gpudist::io
