#include "gpudist/io/hdf5/hdf5_limits.hpp"

#include <algorithm>
#include <array>

#include "gpudist/io/input_policy.hpp"

namespace gpudist::io::hdf5 {
namespace {

/// Filters in a row can shrink constant data without bound, so no ratio tells these datasets from
/// hostile ones. A file may have so much of them.
constexpr Index kFreeWrittenBytes = 256 * kMiB;

/// How a dataset keeps its values elsewhere, or else "".
std::string_view foreign_storage(const Handle& creation) {
  if (H5Pget_layout(creation.id()) == H5D_VIRTUAL) return "is a virtual dataset";
  return H5Pget_external_count(creation.id()) > 0 ? "has external storage" : "";
}

[[noreturn]] void refuse_external(const std::string& name, std::string_view what) {
  throw ExternalDataError(name, " ", what, ", which can name any file on this machine; add ",
                          "--follow-external if you trust this one");
}

/// The index of chunks may claim any size, but the file cannot.
Index stored_bytes(const Handle& dataset) {
  hsize_t file_bytes = 0;
  H5Fget_filesize(Handle(H5Iget_file_id(dataset.id())).id(), &file_bytes);
  return static_cast<Index>(std::min(file_bytes, H5Dget_storage_size(dataset.id())));
}

bool has_all_chunks(const Handle& dataset, Index chunks) {
  hsize_t written = 0;
  const Handle space(H5Dget_space(dataset.id()));
  return H5Dget_num_chunks(dataset.id(), space.id(), &written) >= 0 &&
         static_cast<Index>(written) == chunks;
}

}  // namespace

Handle open_within_policy(const Handle& file, const std::string& path, const std::string& name) {
  if (input_policy().follows_external) return Handle(H5Oopen(file.id(), path.c_str(), H5P_DEFAULT));
  // A soft link may lead through an external one, so the link's own type does not tell.
  const auto stop = [](auto, auto, auto, auto, auto, auto, void* has_left) -> herr_t {
    *static_cast<bool*>(has_left) = true;
    return -1;
  };
  bool has_left = false;
  // Closing it would clear the cause of a failure below, so each thread keeps one.
  thread_local const hid_t access = H5Pcreate(H5P_LINK_ACCESS);
  H5Pset_elink_cb(access, stop, &has_left);
  Handle object(H5Oopen(file.id(), path.c_str(), access));
  if (has_left) refuse_external(name, "leads through an external link");
  if (object && H5Iget_type(object.id()) == H5I_DATASET) {
    const std::string_view storage = foreign_storage(Handle(H5Dget_create_plist(object.id())));
    if (!storage.empty()) refuse_external(name, storage);
  }
  return object;
}

bool SizeCheck::admit_written(const std::string& name, double bytes) {
  const std::scoped_lock lock(mutex_);
  if (written_.contains(name)) return true;
  if (written_bytes_ + bytes > kFreeWrittenBytes) return false;
  written_.insert(name);
  written_bytes_ += bytes;
  return true;
}

void SizeCheck::require(const Handle& dataset, const Shape& shape, const std::string& name) {
  const Handle creation(H5Dget_create_plist(dataset.id()));
  if (!foreign_storage(creation).empty()) return;
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  const int chunk_axes = H5Pget_chunk(creation.id(), H5S_MAX_RANK, chunk.data());
  double values = 1;
  Index chunks = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    // A chunk is decoded whole, even if it is larger than its dataset.
    const Index length = std::max<Index>(1, static_cast<Index>(chunk.at(axis)));
    values *= static_cast<double>(round_up(shape[axis], length));
    if (axis < chunk_axes) chunks *= divide_up(shape[axis], length);
  }
  const double bytes =
      values * static_cast<double>(H5Tget_size(Handle(H5Dget_type(dataset.id())).id()));
  const Index stored = stored_bytes(dataset);
  const bool is_compressed = H5Pget_nfilters(creation.id()) > 0;
  if (!is_backed(bytes, stored, is_compressed) &&
      !(is_compressed && has_all_chunks(dataset, chunks) && admit_written(name, bytes))) {
    const std::scoped_lock lock(mutex_);
    if (unbacked_.insert(name).second) unbacked_bytes_ += bytes;
    if (bytes > kFreeBytes) require_backed(name, bytes, stored, is_compressed);
    require_backed(name + ", with others like it,", unbacked_bytes_, stored, is_compressed);
  }
  if (chunks <= stored) return;
  require_backed(concat(name, ", with its ", counted(chunks, "chunk"), ","),
                 static_cast<double>(chunks) * kBytesPerPart, stored, false);
}

}  // namespace gpudist::io::hdf5
