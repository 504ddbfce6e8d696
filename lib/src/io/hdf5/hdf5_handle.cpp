#include "io/hdf5/hdf5_handle.hpp"

#include <lzf.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <mutex>

namespace gpudist::io::hdf5 {
namespace {

constexpr H5Z_filter_t kLzfFilter = 32000;

/// Decodes a chunk. h5py stores the decoded size as the filter's third value, where it knows it.
std::size_t decode_lzf(unsigned flags, std::size_t value_count, const unsigned* values,
                       std::size_t bytes, std::size_t* capacity, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  std::size_t room = value_count >= 3 && values[2] != 0 ? values[2] : *capacity;
  for (; room > 0 && room <= UINT_MAX; room *= 2) {
    void* decoded = H5allocate_memory(room, false);
    if (decoded == nullptr) return 0;
    errno = 0;
    const std::size_t length = lzf_decompress(*buffer, bytes, decoded, room);
    const bool needs_more_room = errno == E2BIG;
    if (length > 0) {
      std::swap(*buffer, decoded);
      *capacity = room;
    }
    H5free_memory(decoded);
    if (length > 0 || !needs_more_room) return length;
  }
  return 0;
}

}  // namespace

std::recursive_mutex& turns() {
  static std::recursive_mutex mutex;
  return mutex;
}

Quiet::Quiet() {
  const auto turn = take_turn();
  // The library's own clean-up crashes on a file that a full disk kept it from closing.
  H5dont_atexit();
  H5E_auto2_t handler = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &handler, &data_);
  handler_ = reinterpret_cast<void (*)()>(handler);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // h5py's LZF filter, unless the host program has one that can also compress.
  if (unsigned abilities = 0; H5Zget_filter_info(kLzfFilter, &abilities) < 0) {
    const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, kLzfFilter, 0, 1, "lzf", nullptr, nullptr, decode_lzf};
    H5Zregister(&lzf);
  }
}

Quiet::~Quiet() {
  const auto turn = take_turn();
  H5Eset_auto2(H5E_DEFAULT, reinterpret_cast<H5E_auto2_t>(handler_), data_);
}

void keep_metadata_cache_small(const Handle& access) {
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  H5Pget_mdc_config(access.id(), &cache);
  cache.initial_size = cache.min_size = kMiB;
  cache.incr_mode = H5C_incr__off;
  cache.decr_mode = H5C_decr__off;
  H5Pset_mdc_config(access.id(), &cache);
}

std::string last_error() {
  std::string cause = "unknown cause";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  return cause;
}

Handle memory_type(ScalarType type) {
  const std::array natives{
      H5T_NATIVE_UINT8, H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,  H5T_NATIVE_UINT16,
      H5T_NATIVE_INT32, H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT,
      H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE, H5T_NATIVE_FLOAT};
  Handle copy(H5Tcopy(natives.at(static_cast<std::size_t>(type))));
  if (type == ScalarType::float16) {
    // IEEE binary16, which HDF5 predefines only from 1.14.4 on.
    H5Tset_fields(copy.id(), 15, 10, 5, 0, 10);
    H5Tset_size(copy.id(), 2);
    H5Tset_ebias(copy.id(), 15);
  }
  if (type == ScalarType::bfloat16) {
    H5Tset_fields(copy.id(), 15, 7, 8, 0, 7);
    H5Tset_size(copy.id(), 2);
  }
  return copy;
}

}  // namespace gpudist::io::hdf5
