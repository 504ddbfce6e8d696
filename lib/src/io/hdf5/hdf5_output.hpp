#pragma once

// Private to io/: no header that other folders include may include this one.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "gpudist/result.hpp"
#include "io/files/output_file.hpp"
#include "io/hdf5/hdf5_handle.hpp"

namespace gpudist::io::hdf5 {

/// The settings with which the output side opens any file.
Handle access_list();

/// A creation list of the class `list_class`.
Handle without_timestamps(hid_t list_class);

/// An OutputFile written through HDF5. Objects carry no timestamps, so equal runs give equal
/// objects.
class Output {
 public:
  /// A file `for_many_objects` is empty too, in the format of HDF5 1.8, whose groups are smaller.
  enum class Start { empty, for_many_objects, from_target };

  Output(const std::string& name, Start start);
  /// Starts as a copy of another file.
  Output(const std::string& name, const InputFile& original);
  ~Output();

  hid_t root() const { return file_.id(); }
  void require_room(Index bytes) const { output_.require_room(bytes); }
  /// Ends the writing, and opens the unpublished file for reading.
  Handle reader();
  /// Opens the group at `path`, creating what is missing.
  Handle group(hid_t parent, const std::string& path) const;
  Handle dataset(hid_t parent, const std::string& name, ScalarType type,
                 const std::vector<Index>& shape);
  /// A dataset of no rows, stored in chunks of `chunk_shape`, for append_rows().
  Handle growing_dataset(hid_t parent, const std::string& name, ScalarType type,
                         const std::vector<Index>& chunk_shape) const;
  void append_rows(hid_t dataset, Index rows, std::span<const std::byte> bytes) const;
  void strings(hid_t parent, const std::string& name, const std::vector<std::string>& values) const;
  void write_rows(hid_t dataset, Index first_row, std::span<const std::byte> bytes) const;
  void read_rows(hid_t dataset, Index first_row, std::span<std::byte> bytes) const;
  void attribute(hid_t object, const std::string& name, const Attribute& value) const;
  /// Every handle into the file must be closed by now.
  void commit();
  /// The same, unless the target has changed since `lock` was taken. It may be tried again.
  [[nodiscard]] bool commit(const OutputLock& lock);

  /// Returns an HDF5 call's result, or throws if it failed.
  hid_t check(hid_t result) const;

 private:
  void close();

  std::string name_;
  OutputFile output_;
  Handle file_;
  Index dataset_bytes_ = 0;
};

}  // namespace gpudist::io::hdf5
