#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/hdf5_object.hpp"
#include "io/shape.hpp"

namespace gpudist::io {
namespace hdf5 {
class ChunkReader;
}

struct DatasetInfo {
  Shape shape;                     ///< of a MATLAB variable, as MATLAB shows it
  bool is_column_major = false;    ///< the stored axes are those of `shape` in reverse
  std::optional<ScalarType> type;  ///< empty unless it holds plain numbers
  bool is_text = false;
  std::string type_name;
  std::vector<std::string> filters;  ///< "shuffle", "gzip"

  Shape stored_shape() const {
    return is_column_major ? Shape(shape.rbegin(), shape.rend()) : shape;
  }
};

DatasetInfo describe(const Hdf5Object& dataset);
/// The same, for a caller that will size buffers or work by it. Refuses a dataset that was
/// not written in full, or declares far more than the file stores.
DatasetInfo describe_readable(const Hdf5Object& dataset);

/// "100 x 32 uint8".
std::string shape_and_type(const DatasetInfo& info);

/// A part of a dataset, along its stored axes.
struct Slab {
  Shape first;
  Shape count;
};

/// Reads a dataset in parts. One thread uses it at a time.
class DatasetReader {
 public:
  /// Parts that follow each other along the stored axis `axis` decode each chunk only once.
  explicit DatasetReader(Hdf5Object dataset, std::size_t axis = 0);

  const DatasetInfo& info() const { return info_; }

  /// Fills `out` densely with values of `info().type`.
  void read_numbers(const Slab& part, std::uint8_t* out) const;
  /// Fills `out` with one numeric column of a compound table.
  void read_column(const Slab& part, const std::string& column, double* out) const;
  std::vector<std::string> read_strings(const Slab& part) const;

  /// Where the numbers lie in a file, which stays open as long as this reader.
  struct Place {
    int descriptor = -1;
    Index offset = 0;
  };
  /// Empty unless the numbers lie in one piece and need no conversion.
  std::optional<Place> plain_place() const;

 private:
  void require_room(const Slab& part) const;
  bool needs_no_conversion() const;
  void read(const Slab& part, const hdf5::Handle& type, void* out) const;

  Hdf5Object object_;
  DatasetInfo info_;
  std::shared_ptr<const hdf5::Handle> dataset_;
  std::shared_ptr<hdf5::ChunkReader> chunks_;
  /// What a compressed dataset's chunks take once decoded: one, and a band of them.
  double chunk_bytes_ = 0;
  double band_bytes_ = 0;
};

}  // namespace gpudist::io
