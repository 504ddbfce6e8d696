#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpudist/core/types.hpp"
#include "core/stopwatch.hpp"
#include "io/results/destination.hpp"

namespace gpudist::io {

/// One job's result, as a whole HDF5 file or as a group in one. Nothing shows before commit().
/// HDF5 may be built without thread safety: do not write while another thread reads an HDF5 file.
class Hdf5Result {
 public:
  /// Throws InputError, as commit() does, if the user would lose anything but an earlier result.
  Hdf5Result(const Destination& destination, const std::string& subcommand);
  ~Hdf5Result();

  /// Records a parameter that decides the result.
  void attribute(const std::string& name, Index value);
  void attribute(const std::string& name, double value);
  void attribute(const std::string& name, const std::string& value);
  template <std::integral T>
  void attribute(const std::string& name, T value) {
    attribute(name, static_cast<Index>(value));
  }

  /// An empty `shape` makes a scalar. Slashes in `name` make groups.
  void create(const std::string& name, ScalarType type, const std::vector<Index>& shape);

  /// `values` are whole rows, of the type given to create().
  template <class T>
  void write(const std::string& name, Index first_row, std::span<const T> values) {
    write_bytes(name, first_row, std::as_bytes(values));
  }

  /// A dataset whose length is not known yet; a row has the shape `row_shape`.
  void create_growing(const std::string& name, ScalarType type,
                      const std::vector<Index>& row_shape);

  /// Adds whole rows to a growing dataset. They are gathered, so small calls are cheap.
  template <class T>
  void append(const std::string& name, std::span<const T> values) {
    append_bytes(name, std::as_bytes(values));
  }

  /// A whole dataset of UTF-8 strings.
  void strings(const std::string& name, std::vector<std::string> values);

  /// Makes commit() store a Fingerprint of the datasets: the numeric ones by name, then the texts.
  void add_checksum();

  /// Returns the timings as stored: with this call added to `write`, and `total` set.
  Timings commit(Timings timings, const Stopwatch& since_start);

 private:
  void write_bytes(const std::string& name, Index first_row, std::span<const std::byte> bytes);
  void append_bytes(const std::string& name, std::span<const std::byte> bytes);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpudist::io
