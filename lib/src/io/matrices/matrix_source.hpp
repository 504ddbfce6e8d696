#pragma once

#include <string>

#include "gpudist/io/matrices/descriptors.hpp"
#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_object.hpp"
#include "io/matrices/npy_header.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

class CsvTable;
struct DataColumns;

/// A dataset itself, or the one that a group holds.
Hdf5Object only_dataset(const Hdf5Object& object);

/// A file or group stands for its only dataset. `transpose` reads columns as rows.
MatrixSource open_matrix(const Source& source, bool transpose);
MatrixSource open_matrix(const InputFile& file, const std::string& path, bool transpose);

// The same for each kind of file. A MATLAB dataset has the shape that MATLAB shows.
MatrixSource open_matrix(const InputFile& file, bool transpose);
MatrixSource hdf5_matrix(const Hdf5Object& object, bool transpose);
MatrixSource npy_matrix(const InputFile& file, const NpyHeader& header, bool transpose);
MatrixSource vector_matrix(const InputFile& file, bool transpose);
MatrixSource memory_matrix(const InputFile& file, const Array& array, bool transpose);
MatrixSource csv_matrix(const InputFile& file, bool transpose);
MatrixSource csv_matrix(const CsvTable& table, const DataColumns& data, bool transpose);

/// The columns at `places`, in that order.
MatrixSource with_columns(const MatrixSource& matrix, const std::vector<Index>& places);

/// The rows and columns that the user chose. The reader of a text table has chosen them already.
MatrixSource chosen_part(MatrixSource matrix, const TableChoice& choice, bool is_transposed);

/// Reads up to the first value that `is_sought`.
std::optional<double> first_value(const MatrixSource& matrix,
                                  const std::function<bool(Index column, double value)>& is_sought);

/// "100 x 32 uint8", and what a table's shape does not count.
std::string shape_and_type(const MatrixSource& matrix);

/// For each column of `model`, the place of the one with its name in `other`. Empty if columns
/// count by position. Refuses different sets of names or units, with `remedy` as the way out.
std::optional<std::vector<Index>> match_by_name(const ColumnNames& model,
                                                const std::string& model_file,
                                                const ColumnNames& other,
                                                const std::string& other_file,
                                                const std::string& remedy);

// What pandas' to_hdf writes: a frame's columns lie in one dataset for each type.

/// The frame that `object` is, or that is all it holds.
std::optional<Hdf5Object> find_frame(const Hdf5Object& object);

/// The frame's columns of numbers in its own order, without its index.
MatrixSource frame_matrix(const Hdf5Object& frame, const TableChoice& choice, bool transpose);

/// One number for each column of `rows`, from a row or a column. Those that have names, in a
/// header or in a column of labels, go to the columns of those names.
std::vector<double> read_weights(Source source, const MatrixSource& rows);

}  // namespace gpudist::io
