#include "io/hdf5/hdf5_limits.hpp"

#include <algorithm>
#include <array>

#include "io/input_policy.hpp"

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
                          "`follow_external` if you trust this one");
}

/// The index of chunks may claim any size, but the file cannot.
Index stored_bytes(const Handle& dataset) {
  hsize_t file_bytes = 0;
  H5Fget_filesize(Handle(H5Iget_file_id(dataset.id())).id(), &file_bytes);
  return static_cast<Index>(std::min(file_bytes, H5Dget_storage_size(dataset.id())));
}

/// HDF5 reads what was never written as the fill value, so a writer that was stopped halfway leaves
/// a dataset that looks whole. `chunks` is 0 if it has none.
void require_written(const Handle& dataset, const std::string& name, double bytes, Index chunks,
                     Index stored) {
  hsize_t written = 0;
  // Every chunk has a byte, and counting more than that could take for ever.
  if (chunks > 0 && chunks <= stored) {
    H5Dget_num_chunks(dataset.id(), Handle(H5Dget_space(dataset.id())).id(), &written);
  }
  if (stored > 0 && static_cast<Index>(written) >= chunks) return;
  refuse_unwritten(
      name, concat("declares ", size_text(static_cast<Index>(std::min(bytes, 0x1p62))),
                   stored == 0 ? ", but was never written"
                               : concat(", but not all of its ", chunks, " chunks were written")));
}

}  // namespace

Handle open_within_policy(const InputPolicy& policy, const Handle& file, const std::string& path,
                          const std::string& name) {
  if (policy.follow_external) return Handle(H5Oopen(file.id(), path.c_str(), H5P_DEFAULT));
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

void refuse_unwritten(const std::string& name, const std::string& what) {
  throw InputError(name, " ", what, "; write it again if its writer was stopped, or add ",
                   "`trust_sizes` to read the missing values as its fill value, usually 0");
}

void SizeCheck::require(const Handle& dataset, const std::string& name) {
  for_each_stored_source(dataset, name, policy_.trust_sizes,
                         [this](const Handle& source, const std::string& source_name) {
                           require_stored(source, source_name);
                         });
}

void SizeCheck::require_stored(const Handle& dataset, const std::string& name) {
  const Handle creation(H5Dget_create_plist(dataset.id()));
  const Handle space(H5Dget_space(dataset.id()));
  if (policy_.trust_sizes || H5Sget_simple_extent_npoints(space.id()) == 0) return;
  std::array<hsize_t, H5S_MAX_RANK> lengths{};
  const int rank = std::max(0, H5Sget_simple_extent_dims(space.id(), lengths.data(), nullptr));
  const Shape shape(lengths.begin(), lengths.begin() + rank);
  element_count(shape, name);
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
  require_written(dataset, name, bytes, chunk_axes > 0 ? chunks : 0, stored);
  if (is_backed(bytes, stored, is_compressed) || (is_compressed && admit_written(name, bytes)))
    return;
  refuse_unbacked(name, bytes, stored);
}

}  // namespace gpudist::io::hdf5
