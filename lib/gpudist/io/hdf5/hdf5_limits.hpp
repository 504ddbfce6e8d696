#pragma once

// Private to io/. What input_policy.hpp means for HDF5.

#include <mutex>
#include <set>
#include <string>

#include "gpudist/io/hdf5/hdf5_handle.hpp"
#include "gpudist/io/shape.hpp"

namespace gpudist::io::hdf5 {

/// Opens the object at `path`; empty if that fails. Unless the policy allows it, refuses one that
/// lies in another file or keeps its values there, without opening that file.
Handle open_within_policy(const Handle& file, const std::string& path, const std::string& name);

/// Applies require_backed() to the datasets of one file, which share its free bytes.
class SizeCheck {
 public:
  /// `shape` is the stored one. Any thread may call this.
  void require(const Handle& dataset, const Shape& shape, const std::string& name);

 private:
  std::mutex mutex_;
  std::set<std::string> unbacked_;
  double unbacked_bytes_ = 0;
};

}  // namespace gpudist::io::hdf5
