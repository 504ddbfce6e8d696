#include "io/hdf5/hdf5_output.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "gpudist/core/error.hpp"

namespace gpudist::io::hdf5 {
namespace {

/// Variable-length UTF-8 is what h5py reads as str.
Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), H5T_VARIABLE);
  H5Tset_cset(type.id(), H5T_CSET_UTF8);
  return type;
}

struct RowSelection {
  Handle type;
  Handle memory_space;
  Handle stored_space;
};

RowSelection select_rows(hid_t dataset, Index first_row, std::size_t bytes) {
  Handle type(H5Dget_type(dataset));
  Handle space(H5Dget_space(dataset));
  const int rank = H5Sget_simple_extent_ndims(space.id());
  std::vector<hsize_t> count(std::max(rank, 1), 1);
  H5Sget_simple_extent_dims(space.id(), count.data(), nullptr);

  hsize_t row_bytes = H5Tget_size(type.id());
  for (int axis = 1; axis < rank; ++axis) row_bytes *= count[axis];
  if (row_bytes == 0 || bytes % row_bytes != 0 || first_row + bytes / row_bytes > count[0]) {
    throw std::logic_error("the values are not whole rows of the dataset");
  }
  count[0] = bytes / row_bytes;
  std::vector<hsize_t> start(count.size(), 0);
  start[0] = first_row;
  if (rank > 0) {
    H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  }
  return {std::move(type), Handle(H5Screate_simple(rank, count.data(), nullptr)), std::move(space)};
}

}  // namespace

Handle access_list() {
  Handle list(H5Pcreate(H5P_FILE_ACCESS));
  keep_metadata_cache_small(list);
  // Unbuffered, a full disk fails the write itself, not the closing of the dataset.
  H5Pset_sieve_buf_size(list.id(), 0);
#if H5_VERSION_GE(1, 10, 7)
  // Some cluster file systems have no locks, and HDF5 opens an input a second time only with the
  // setting that the readers used.
  H5Pset_file_locking(list.id(), false, true);
#endif
  return list;
}

Handle without_timestamps(hid_t list_class) {
  Handle list(H5Pcreate(list_class));
  H5Pset_obj_track_times(list.id(), false);
  return list;
}

Output::Output(const std::string& name, Start start) : name_(name), output_(name) {
  const char* path = output_.temporary_path().c_str();
  const Handle access = access_list();
  if (start == Start::for_many_objects) {
    H5Pset_libver_bounds(access.id(), H5F_LIBVER_V18, H5F_LIBVER_V18);
  }
  const Handle creation = without_timestamps(H5P_FILE_CREATE);
  file_ = Handle(check(start == Start::from_target && output_.copy_target()
                           ? H5Fopen(path, H5F_ACC_RDWR, access.id())
                           : H5Fcreate(path, H5F_ACC_TRUNC, creation.id(), access.id())));
}

Output::Output(const std::string& name, const InputFile& original) : name_(name), output_(name) {
  output_.copy_from(original);
  file_ =
      Handle(check(H5Fopen(output_.temporary_path().c_str(), H5F_ACC_RDWR, access_list().id())));
}

Output::~Output() {
  // A failed close leaves HDF5 with a dangling identifier, so a file that cannot be flushed is
  // left open.
  if (file_ && H5Fflush(root(), H5F_SCOPE_LOCAL) < 0) H5Iinc_ref(root());
}

hid_t Output::check(hid_t result) const {
  if (result >= 0) return result;
  const std::string cause = last_error();
  // HDF5 gives the system's error code only as part of its message.
  constexpr std::string_view kLabel = "errno = ";
  if (const std::size_t label = cause.find(kLabel); label != std::string::npos) {
    throw_write_error(name_, std::stoi(cause.substr(label + kLabel.size())));
  }
  throw SystemError("cannot write ", name_, ": ", cause);
}

Handle Output::group(hid_t parent, const std::string& path) const {
  const Handle creation = without_timestamps(H5P_GROUP_CREATE);
  Handle current(check(H5Gopen2(parent, ".", H5P_DEFAULT)));
  for (const std::string& part : split(path, '/')) {
    if (part.empty() || part == ".") continue;
    const hid_t above = current.id();
    const char* name = part.c_str();
    current = Handle(check(H5Lexists(above, name, H5P_DEFAULT) > 0
                               ? H5Gopen2(above, name, H5P_DEFAULT)
                               : H5Gcreate2(above, name, H5P_DEFAULT, creation.id(), H5P_DEFAULT)));
  }
  return current;
}

Handle Output::dataset(hid_t parent, const std::string& name, ScalarType type,
                       const std::vector<Index>& shape) {
  // In floating point, so that an absurd shape is refused instead of overflowing.
  auto bytes = static_cast<double>(bytes_of(type));
  for (const Index extent : shape) bytes *= static_cast<double>(extent);
  dataset_bytes_ += static_cast<Index>(std::min(bytes, 0x1p61));
  output_.require_room(dataset_bytes_);

  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), extents.data(), nullptr));
  const Handle creation = without_timestamps(H5P_DATASET_CREATE);
  const Handle stored = memory_type(type);
  if (const std::size_t slash = name.rfind('/'); slash != std::string::npos) {
    group(parent, name.substr(0, slash));
  }
  return Handle(check(H5Dcreate2(parent, name.c_str(), stored.id(), space.id(), H5P_DEFAULT,
                                 creation.id(), H5P_DEFAULT)));
}

Handle Output::growing_dataset(hid_t parent, const std::string& name, ScalarType type,
                               const std::vector<Index>& chunk_shape) const {
  const auto rank = static_cast<int>(chunk_shape.size());
  const std::vector<hsize_t> chunk(chunk_shape.begin(), chunk_shape.end());
  std::vector<hsize_t> extents = chunk;
  std::vector<hsize_t> limits = chunk;
  extents[0] = 0;
  limits[0] = H5S_UNLIMITED;
  const Handle space(H5Screate_simple(rank, extents.data(), limits.data()));
  const Handle creation = without_timestamps(H5P_DATASET_CREATE);
  H5Pset_chunk(creation.id(), rank, chunk.data());
  // With neither fill values nor a cache, rows go straight to the file.
  H5Pset_fill_time(creation.id(), H5D_FILL_TIME_NEVER);
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access.id(), 1, 0, 1);
  return Handle(check(H5Dcreate2(parent, name.c_str(), memory_type(type).id(), space.id(),
                                 H5P_DEFAULT, creation.id(), access.id())));
}

void Output::append_rows(hid_t dataset, Index rows, std::span<const std::byte> bytes) const {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)).id(), extents.data(), nullptr);
  const auto first_row = static_cast<Index>(std::exchange(extents[0], extents[0] + rows));
  check(H5Dset_extent(dataset, extents.data()));
  write_rows(dataset, first_row, bytes);
}

void Output::strings(hid_t parent, const std::string& name,
                     const std::vector<std::string>& values) const {
  std::vector<const char*> pointers(values.size());
  std::ranges::transform(values, pointers.begin(), [](const auto& text) { return text.c_str(); });
  const hsize_t count = values.size();
  const Handle space(H5Screate_simple(1, &count, nullptr));
  const Handle creation = without_timestamps(H5P_DATASET_CREATE);
  const Handle dataset(check(H5Dcreate2(parent, name.c_str(), text_type().id(), space.id(),
                                        H5P_DEFAULT, creation.id(), H5P_DEFAULT)));
  write_rows(dataset.id(), 0, std::as_bytes(std::span(pointers)));
}

void Output::write_rows(hid_t dataset, Index first_row, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  const auto [type, memory, stored] = select_rows(dataset, first_row, bytes.size());
  check(H5Dwrite(dataset, type.id(), memory.id(), stored.id(), H5P_DEFAULT, bytes.data()));
}

void Output::read_rows(hid_t dataset, Index first_row, std::span<std::byte> bytes) const {
  const auto [type, memory, stored] = select_rows(dataset, first_row, bytes.size());
  check(H5Dread(dataset, type.id(), memory.id(), stored.id(), H5P_DEFAULT, bytes.data()));
}

void Output::attribute(hid_t object, const std::string& name, const Attribute& value) const {
  const auto store = [&](const Handle& type, const void* data) {
    const Handle scalar(H5Screate(H5S_SCALAR));
    const Handle created(
        check(H5Acreate2(object, name.c_str(), type.id(), scalar.id(), H5P_DEFAULT, H5P_DEFAULT)));
    check(H5Awrite(created.id(), type.id(), data));
  };
  if (const auto* text = std::get_if<std::string>(&value)) {
    const char* letters = text->c_str();
    store(text_type(), static_cast<const void*>(&letters));
  } else if (const auto* integer = std::get_if<Index>(&value)) {
    store(memory_type(ScalarType::int64), integer);
  } else {
    store(memory_type(ScalarType::float64), &std::get<double>(value));
  }
}

void Output::close() {
  if (!file_) return;
  check(H5Fflush(root(), H5F_SCOPE_LOCAL));
  check(file_.close() ? 0 : -1);
}

Handle Output::reader() {
  close();
  return Handle(
      check(H5Fopen(output_.temporary_path().c_str(), H5F_ACC_RDONLY, access_list().id())));
}

void Output::commit() {
  close();
  output_.commit();
}

bool Output::commit(const OutputLock& lock) {
  close();
  return output_.commit(lock);
}

}  // namespace gpudist::io::hdf5
