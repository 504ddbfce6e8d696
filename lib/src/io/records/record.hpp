#pragma once

// One view of HDF5, MATLAB, NumPy, safetensors and CSV files for the readers of inputs that are
// held in memory whole.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/uninitialised.hpp"
#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_object.hpp"
#include "io/matrices/stored_matrix.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

using Numbers = Uninitialised<double>;

/// An array, or something with named members: a group, a struct, a table. It keeps its file open,
/// and reads values only when they are asked for. A function that does not apply is empty.
struct Record {
  std::string name;   ///< for messages: with the file's name
  std::string title;  ///< its own name, as the file spells it
  std::string unit;   ///< as the file spells it; empty if it names none
  Shape shape;        ///< of `numbers`; in a MATLAB file, as MATLAB shows it

  std::function<Numbers()> numbers;                 ///< row-major
  std::function<std::vector<std::string>()> texts;  ///< the cells of a CSV column
  std::function<std::vector<Record>()> elements;    ///< of a MATLAB cell array or struct array
  std::function<std::optional<Record>(const std::string& name)> member;
  std::function<std::vector<std::string>()> member_names;
  std::function<std::string()> contents;  ///< "it holds ...", for messages
  /// "line 7", "row 5 (from 0)": a row as the file's user counts it.
  std::function<std::string(Index row)> row_text;

  // Only where has_variables().
  std::vector<std::string> variables;                  ///< of the whole file
  std::function<MatrixSource(bool transpose)> matrix;  ///< in its own type

  std::optional<Record> find(const std::string& key) const {
    return member ? member(key) : std::nullopt;
  }
  /// Refuses a missing member, listing what there is.
  Record at(const std::string& key) const;
  /// Refuses anything but numbers.
  Numbers read() const;
  /// Whether the shape is N, N x 1 or 1 x N, or has at most one element.
  bool is_vector() const;
  Index size() const { return element_count(shape, name); }
  std::string contents_or_shape() const;
};

/// What a source names. A group with one dataset stands for that dataset.
Record open_record(const Source& source);
Record open_record(const InputFile& file, const std::string& path);

// The same for each kind of file.
Record hdf5_record(const Hdf5Object& object);
Record mat5_record(const InputFile& file);
Record npz_record(const InputFile& file);
Record csv_record(const InputFile& file);

/// A variable, or a file's only one.
MatrixSource record_matrix(const Record& record, bool transpose);

// For those functions.
/// `matrix` has the values in row-major order.
Record array_record(const std::string& name, const Shape& shape,
                    const std::function<MatrixSource(bool transpose)>& matrix, int threads);
/// A whole file, whose `member` is called only with one of `names`.
Record variables_record(const std::string& file, const std::vector<std::string>& names,
                        const std::function<Record(const std::string& name)>& member);
std::string row_from_zero(Index row);
std::string row_from_one(Index row);
Numbers from_column_major(const Numbers& values, const Shape& shape);
Numbers as_doubles(ScalarType type, const void* values, Index count);
Numbers as_doubles(const MatrixSource& matrix, int threads);

/// Where each set starts among `rows` rows, and then `rows`. Refuses any other list, naming its
/// first wrong entry. Running totals are offsets without the first 0. `noun` is what a row holds.
std::vector<Index> read_offsets(const Record& list, Index rows, std::string_view noun,
                                bool are_totals = false);

}  // namespace gpudist::io
