#pragma once

// Private to io/: no header that other folders include may include this one.

#include <hdf5.h>

#include <string>
#include <utility>

#include "gpudist/core/types.hpp"
#include "io/hdf5/hdf5_scope.hpp"

namespace gpudist::io::hdf5 {

/// Owns one HDF5 identifier of any kind; a failed call's -1 makes an empty handle.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() { close(); }

  hid_t id() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

  /// False if closing failed, as it does for a file that could not be flushed.
  bool close() {
    if (id_ < 0) return true;
    const auto turn = take_turn();
    return H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)) >= 0;
  }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// Opening many datasets once each would let the cache of metadata grow to over 100 MB of memory,
/// and gain nothing. It still grows to hold a large group's list of names.
void keep_metadata_cache_small(const Handle& access);

/// The innermost cause of the calling thread's last failed call.
std::string last_error();

/// How `type` lies in memory.
Handle memory_type(ScalarType type);

/// The type that holds every value of a stored type; empty if those are not plain numbers.
std::optional<ScalarType> scalar_type(const Handle& stored);

/// "uint8", "string", "compound".
std::string type_name(const Handle& stored);

/// What to ask HDF5 for, to get the values of `stored` as its scalar type `type`.
Handle reading_type(const Handle& stored, ScalarType type);

/// Decodes `count` strings of fixed or variable length, which `read` fetches as type `stored`.
std::vector<std::string> read_strings(const Handle& stored, Index count,
                                      const std::function<void(void* out)>& read);

}  // namespace gpudist::io::hdf5
