#pragma once

#include <span>

#include "core/stopwatch.hpp"
#include "gpudist/result.hpp"
#include "io/results/destination.hpp"

namespace gpudist::io {

/// The length of a first axis that is not known yet.
inline constexpr Index kGrowing = -1;

/// One job's result, as a whole HDF5 file or as a group in one. Nothing shows before commit().
class Hdf5Result {
 public:
  /// Throws InputError, as commit() does, if the user would lose anything but an earlier result.
  explicit Hdf5Result(const Destination& destination);
  ~Hdf5Result();

  /// Records a parameter that decides the result.
  void attribute(const std::string& name, const Attribute& value);

  /// An empty `shape` makes a scalar. Slashes in `name` make groups.
  void create(const std::string& name, ScalarType type, const Shape& shape);

  /// Adds whole rows. Those of a growing dataset are gathered, so small calls are cheap.
  void append(const std::string& name, std::span<const std::byte> bytes);

  /// A whole dataset of UTF-8 strings.
  void strings(const std::string& name, std::vector<std::string> values);

  /// Makes commit() store a Fingerprint of the datasets: the numeric ones by name, then the texts.
  void add_checksum();
  /// Throws SystemError unless the disk has room for a file of this size.
  void require_room(Index bytes) const;

  /// Returns the timings as stored: with this call added to `write`, and `total` set.
  Timings commit(Timings timings, const Stopwatch& since_start);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpudist::io
