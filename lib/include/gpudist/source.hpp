#pragma once

// What jobs read: arrays in a file, in host memory or on a GPU.

#include <memory>
#include <span>
#include <type_traits>

#include "gpudist/core/error.hpp"
#include "gpudist/core/types.hpp"

namespace gpudist {

template <class T>
constexpr ScalarType scalar_type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  using enum ScalarType;
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  const ScalarType with_sign = sizeof(T) == 1   ? int8
                               : sizeof(T) == 2 ? int16
                               : sizeof(T) == 4 ? int32
                                                : int64;
  return static_cast<ScalarType>(static_cast<int>(with_sign) + (std::is_signed_v<T> ? 0 : 1));
}

/// Dense, row-major numbers in memory.
struct Array {
  std::string name;
  ScalarType type = ScalarType::float64;
  Shape shape{0};
  const void* data = nullptr;
  bool is_on_device = false;          ///< on the GPU of the job's context
  std::shared_ptr<const void> owner;  ///< empty for a view

  /// A view of a vector or a span. Without a shape, it has one axis.
  template <class Values>
  static Array of(std::string name, const Values& values, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    return {std::move(name), scalar_type_of<typename Values::value_type>(), shape, values.data()};
  }

  Index rows() const { return shape.empty() ? 1 : shape[0]; }
  /// The values in a row.
  Index columns() const;
  Index row_bytes() const { return columns() * bytes_of(type); }

  // These two are for host memory.
  double at(Index row, Index column = 0) const;
  template <class T>
  std::span<const T> values() const {
    if (type != scalar_type_of<T>()) throw InputError(name, " holds ", gpudist::name(type));
    return {static_cast<const T*>(data), static_cast<std::size_t>(rows() * columns())};
  }
};

/// How far the readers trust a file. docs/limits.md gives the reasons.
struct InputPolicy {
  bool follow_external = false;  ///< read HDF5 data that lies in other files
  bool trust_sizes = false;      ///< read arrays that their file does not store in full

  // A job sets these from its context.
  std::optional<Index> memory_limit;
  int threads = 1;
  const cuda::Context* gpu = nullptr;
  /// Hears what a reader leaves out because it is plainly not data.
  std::function<void(const std::string& remark)> remark = [](const std::string&) {};
};

/// FROM:TO, half-open. Either end may be left out, and a negative one counts from the end.
struct Slice {
  std::optional<Index> from, to;

  static std::optional<Slice> parse(std::string_view text);
  std::string text() const;
  /// Cut to `count` items.
  Range of(Index count) const;
};

/// What the user has said of a table. It settles what the table itself leaves open.
struct TableChoice {
  std::optional<bool> header;
  std::vector<std::string> columns;  ///< names, positions and slices
  std::optional<Slice> rows;
  /// What a job's messages put before the names of these fields: "", "train."; unset if they are
  /// not to be offered.
  std::optional<std::string> field_prefix;
  /// The caller would notice a row or column too many, so what could be data is data.
  bool shape_is_known = false;

  bool is_given() const { return header || !columns.empty() || rows; }
  std::string field(std::string_view name) const {
    return concat('`', field_prefix.value_or(""), name, '`');
  }
  /// One of the fields that were given.
  std::string given_field() const { return field(header ? "header" : rows ? "rows" : "columns"); }

  /// The positions of `columns` among the `count` of `table`, whose `names` may be none.
  std::vector<Index> columns_of(const std::string& table, Index count,
                                const std::vector<std::string>& names) const;
  /// Refuses a slice that has none of them.
  Range rows_of(const std::string& table, Index count) const;
  /// For input that is no table, and so has nothing to choose from.
  void refuse_for(const std::string& input) const;
};

/// Rows, wherever they are. A job opens a file itself, and reads it a block at a time.
struct Source {
  std::string file;  ///< `-` is standard input
  std::string path;  ///< of a dataset or group inside it: starts with a slash, or is empty
  /// In place of a file: one matrix, or what an HDF5 group of the plain layouts would hold, such as
  /// `points` and `sigma`, or an array for each image. The memory must outlive the job.
  std::vector<Array> arrays;
  InputPolicy policy;
  TableChoice table;
  std::string unit;  ///< of points in memory, such as "nm" or "px"

  // NOLINTBEGIN(google-explicit-constructor)
  Source() = default;
  Source(std::string name, std::string inside) : file(std::move(name)), path(std::move(inside)) {}
  Source(std::vector<Array> group) : arrays(std::move(group)) {}
  Source(Array matrix) : arrays{std::move(matrix)} {}
  template <class T>
  Source(MatrixView<T> view)
      : arrays{
            {"", scalar_type_of<std::remove_const_t<T>>(), {view.rows, view.columns}, view.data}} {}
  // NOLINTEND(google-explicit-constructor)

  /// `FILE` or `FILE:/path`. It splits at the first ":/" that is not part of an existing folder's
  /// name, so names may hold colons.
  static Source parse(const std::string& text);

  /// For messages.
  std::string text() const;
  bool is_standard_stream() const { return file == "-"; }
};

/// `FILE` or `FILE:/path`, and how to read it.
Source open(const std::string& text, InputPolicy policy = {}, TableChoice table = {});

}  // namespace gpudist
