#pragma once

// Private to io/. Another program's HDF5 file of matches, which grows from run to run.

#include <optional>
#include <span>
#include <string>

#include "io/hdf5/hdf5_output.hpp"
#include "io/results/destination.hpp"

namespace gpudist::io {

/// How a layout names its pairs.
struct PairKeys {
  const char* layout;
  int depth;  ///< the number of names in a pair's path
  /// The path of something in the root's member `name` that is no pair of this layout.
  std::optional<std::string> (*first_stranger)(hid_t root, const std::string& name);
};

extern const PairKeys kHlocKeys;
extern const PairKeys kImcKeys;

/// Gathers a run's pairs in a file of their own. It keeps what Output would make anew for each
/// object, which costs as much as the object itself.
class MatchFile {
 public:
  /// Throws InputError, as commit() does, if the destination is a file of another kind.
  MatchFile(Destination destination, const PairKeys& keys);

  hid_t root() const { return output_.root(); }
  /// Also creates the groups above it.
  hdf5::Handle new_group(const std::string& path) const;
  void store(hid_t parent, const char* name, const hdf5::Handle& type,
             std::span<const hsize_t> shape, const void* values) const;
  /// Adds the pairs to those that the destination holds by now, in place of any of the same name.
  void commit();

 private:
  bool has_earlier_pairs() const;
  void copy_members(hid_t from, const hdf5::Output& file, hid_t to, int depth) const;

  Destination destination_;
  const PairKeys& keys_;
  hdf5::Output output_;
  hdf5::Handle link_creation_{H5Pcreate(H5P_LINK_CREATE)};
  hdf5::Handle group_creation_ = hdf5::without_timestamps(H5P_GROUP_CREATE);
  hdf5::Handle dataset_creation_ = hdf5::without_timestamps(H5P_DATASET_CREATE);
};

}  // namespace gpudist::io
