#include "io/hdf5/hdf5_dataset.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/hdf5/hdf5_chunks.hpp"
#include "io/hdf5/hdf5_handle.hpp"
#include "io/hdf5/hdf5_limits.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;
using Lengths = std::array<hsize_t, H5S_MAX_RANK>;

struct Filter {
  H5Z_filter_t id;
  std::string name;
};

std::vector<Filter> filters_of(const Handle& dataset) {
  const Handle creation(H5Dget_create_plist(dataset.id()));
  std::vector<Filter> filters;
  for (int index = 0; index < H5Pget_nfilters(creation.id()); ++index) {
    std::array<char, 64> text{};
    const H5Z_filter_t id = H5Pget_filter2(creation.id(), index, nullptr, nullptr, nullptr,
                                           text.size() - 1, text.data(), nullptr);
    const std::string name = id == H5Z_FILTER_DEFLATE ? "gzip" : text.data();
    // Plug-ins follow their name with a web address.
    filters.push_back({id, name.empty() ? "unnamed" : name.substr(0, name.find_first_of(";:"))});
  }
  return filters;
}

/// An empty MATLAB array is stored as the list of its lengths.
void describe_matlab_empty(const Hdf5Object& object, const std::string& matlab_class,
                           DatasetInfo& info) {
  const Handle dataset = object.open();
  info.shape.assign(std::min<Index>(element_count(info.shape, object.name()), H5S_MAX_RANK), 0);
  const hsize_t rank = info.shape.size();
  const Handle space(H5Screate_simple(1, &rank, nullptr));
  if (H5Dread(dataset.id(), H5T_NATIVE_INT64, space.id(), H5S_ALL, H5P_DEFAULT, info.shape.data()) <
      0) {
    object.refuse_damaged();
  }
  if (element_count(info.shape, object.name()) > 0) {
    throw InputError(object.name(), " is damaged: it is marked as empty, but claims the shape ",
                     shape_text(info.shape), "; copy or write the file again");
  }
  info.type = matlab_class == "single" ? ScalarType::float32 : ScalarType::float64;
  for (int index = 0; index < static_cast<int>(ScalarType::float16); ++index) {
    const auto type = static_cast<ScalarType>(index);
    if (matlab_class == name(type)) info.type = type;
  }
}

void describe_matlab(const Hdf5Object& object, const std::string& matlab_class, DatasetInfo& info) {
  info.is_column_major = true;
  std::ranges::reverse(info.shape);
  if (object.integer_attribute("MATLAB_empty").value_or(0) != 0) {
    describe_matlab_empty(object, matlab_class, info);
  }
  if (matlab_class == "logical" &&
      (info.type == ScalarType::uint8 || element_count(info.shape, object.name()) == 0)) {
    info.type = ScalarType::boolean;
  }
  // Text and objects are stored as integers that mean something else.
  if (matlab_class == "char" || object.integer_attribute("MATLAB_object_decode")) info.type.reset();
  info.type_name = info.type ? std::string(name(*info.type)) : "MATLAB " + matlab_class;
}

/// MAT v7.3 keeps a sparse matrix as a group of up to three vectors, none of which is the matrix.
bool is_part_of_sparse(const Hdf5Object& dataset) {
  const std::string& path = dataset.path();
  if (!path.ends_with("/data") && !path.ends_with("/ir") && !path.ends_with("/jc")) return false;
  const std::string group = path.substr(0, path.rfind('/') + 1);
  return H5Aexists_by_name(dataset.file().id(), group.c_str(), "MATLAB_sparse", H5P_DEFAULT) > 0;
}

/// The chunks that lie across one axis.
struct Band {
  Index chunks = 0;  ///< 0 if the dataset has none
  double bytes = 0;
};

Band band_of(const Handle& dataset, const Shape& shape, std::size_t axis) {
  const Handle creation(H5Dget_create_plist(dataset.id()));
  Lengths chunk{};
  if (H5Pget_chunk(creation.id(), H5S_MAX_RANK, chunk.data()) != std::ssize(shape)) return {};
  Band band{1, static_cast<double>(H5Tget_size(Handle(H5Dget_type(dataset.id())).id()))};
  for (std::size_t other = 0; other < shape.size(); ++other) {
    const Index length = std::max<Index>(1, static_cast<Index>(chunk.at(other)));
    const Index across = other == axis ? 1 : divide_up(shape[other], length);
    band.chunks *= across;
    band.bytes *= static_cast<double>(across * length);
  }
  return band;
}

/// Access with a chunk cache for `band`.
Handle band_access(const Band& band) {
  constexpr Index kMostCacheBytes = kGiB;
  constexpr Index kMostSlots = Index{1} << 20;
  Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  // A chunk's slot is its number modulo the slots. The numbers in a band lie a power of two apart,
  // so an odd count keeps them from meeting.
  H5Pset_chunk_cache(
      access.id(), 4 * std::min(band.chunks, kMostSlots) + 521,
      static_cast<std::size_t>(std::clamp<double>(band.bytes, kMiB, kMostCacheBytes)), 1);
  return access;
}

DatasetInfo describe_open(const Hdf5Object& dataset, const Handle& handle) {
  const Handle type(H5Dget_type(handle.id()));
  const Handle space(H5Dget_space(handle.id()));
  Lengths lengths{};
  const int rank = H5Sget_simple_extent_dims(space.id(), lengths.data(), nullptr);
  if (!type || rank < 0) dataset.refuse_damaged();

  DatasetInfo info{.shape = Shape(lengths.begin(), lengths.begin() + rank),
                   .type = hdf5::scalar_type(type),
                   .is_text = H5Tget_class(type.id()) == H5T_STRING,
                   .type_name = hdf5::type_name(type)};
  if (H5Sget_simple_extent_type(space.id()) == H5S_NULL) info.shape = {0};
  for (const Filter& filter : filters_of(handle)) info.filters.push_back(filter.name);
  if (const std::optional<std::string> matlab_class = dataset.text_attribute("MATLAB_class")) {
    describe_matlab(dataset, *matlab_class, info);
  }
  if (is_part_of_sparse(dataset)) {
    info.type.reset();
    info.type_name = "MATLAB sparse";
  }
  element_count(info.shape, dataset.name());
  return info;
}

}  // namespace

DatasetInfo describe(const Hdf5Object& dataset) { return describe_open(dataset, dataset.open()); }

DatasetInfo describe_readable(const Hdf5Object& dataset) {
  const Handle handle = dataset.open();
  DatasetInfo info = describe_open(dataset, handle);
  dataset.size_check().require(handle, dataset.name());
  return info;
}

std::string shape_and_type(const DatasetInfo& info) {
  return shape_text(info.shape) + " " + info.type_name;
}

DatasetReader::DatasetReader(Hdf5Object dataset, std::size_t axis)
    : object_(std::move(dataset)), info_(describe_readable(object_)) {
  Handle handle = object_.open();
  for (const Filter& filter : filters_of(handle)) {
    if (H5Zfilter_avail(filter.id) > 0) continue;
    throw InputError(object_.name(), " needs the HDF5 filter ", filter.id, " (", filter.name,
                     "), which is not available; point HDF5_PLUGIN_PATH at its plug-in, or run ",
                     "'h5repack -f NONE ", object_.file_name(), " plain.h5' where it is installed");
  }
  Band band = band_of(handle, info_.stored_shape(), axis);
  if (!info_.filters.empty() && band.chunks > 0) {
    chunk_bytes_ = band.bytes / static_cast<double>(band.chunks);
    band_bytes_ = band.bytes;
  }
  if (!may_hold(object_.policy(), band.bytes)) band = {};
  const Handle access = band_access(band);
  // Only a dataset's first opening sets its cache.
  handle.close();
  dataset_ =
      std::make_shared<Handle>(H5Dopen2(object_.file().id(), object_.path().c_str(), access.id()));
  if (!*dataset_) object_.refuse_damaged();
  if (needs_no_conversion()) chunks_ = hdf5::ChunkReader::of(object_, dataset_, info_);
}

bool DatasetReader::needs_no_conversion() const {
  const Handle type(H5Dget_type(dataset_->id()));
  return info_.type && H5Tequal(type.id(), hdf5::reading_type(type, *info_.type).id()) > 0;
}

void DatasetReader::require_room(const Slab& part) const {
  // Without a cache for its band, every part would decode all of that again.
  const double needed = 2 * chunk_bytes_ + (part.count == info_.stored_shape() ? 0 : band_bytes_);
  if (!may_hold(object_.policy(), needed)) {
    throw InputError(object_.name(), " is compressed in chunks that take ",
                     size_text(static_cast<Index>(std::min(needed, 0x1p62))),
                     " to read; allow `memory_limit` ", divide_up(limit_for_reader(needed), kMiB),
                     "M, or store it in smaller chunks of whole rows with h5repack");
  }
}

void DatasetReader::read(const Slab& part, const Handle& type, void* out) const {
  if (element_count(part.count, object_.name()) == 0) return;
  require_room(part);
  Lengths first{};
  Lengths count{};
  std::ranges::copy(part.first, first.begin());
  std::ranges::copy(part.count, count.begin());
  const Handle stored(H5Dget_space(dataset_->id()));
  const Handle memory(H5Screate_simple(static_cast<int>(part.count.size()), count.data(), nullptr));
  if (!part.count.empty()) {
    H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, first.data(), nullptr, count.data(), nullptr);
  }
  if (H5Dread(dataset_->id(), type.id(), memory.id(), stored.id(), H5P_DEFAULT, out) < 0) {
    object_.refuse_damaged();
  }
}

void DatasetReader::read_numbers(const Slab& part, std::uint8_t* out) const {
  if (chunks_ && element_count(part.count, object_.name()) > 0) {
    require_room(part);
    int threads = object_.policy().threads;
    while (threads > 1 && !may_hold(object_.policy(), 2 * threads * chunk_bytes_ + band_bytes_))
      --threads;
    return chunks_->read(part, out, threads);
  }
  const hdf5::Call call;
  if (!info_.type) throw InputError(object_.name(), " holds ", info_.type_name, ", not numbers");
  read(part, hdf5::reading_type(Handle(H5Dget_type(dataset_->id())), *info_.type), out);
}

void DatasetReader::read_column(const Slab& part, const std::string& column, double* out) const {
  const hdf5::Call call;
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(double)));
  H5Tinsert(type.id(), column.c_str(), 0, H5T_NATIVE_DOUBLE);
  read(part, type, out);
}

std::vector<std::string> DatasetReader::read_strings(const Slab& part) const {
  const hdf5::Call call;
  if (!info_.is_text) throw InputError(object_.name(), " holds ", info_.type_name, ", not text");
  const Handle type(H5Dget_type(dataset_->id()));
  return hdf5::read_strings(type, element_count(part.count, object_.name()),
                            [&](void* out) { read(part, type, out); });
}

std::optional<DatasetReader::Place> DatasetReader::plain_place() const {
  const hdf5::Call call;
  if (!needs_no_conversion()) return std::nullopt;
  const Handle creation(H5Dget_create_plist(dataset_->id()));
  const Handle file(H5Iget_file_id(dataset_->id()));
  const Handle access(H5Fget_access_plist(file.id()));
  const hsize_t bytes = element_count(info_.shape, object_.name()) * bytes_of(info_.type.value());
  void* descriptor = nullptr;
  const bool is_plain =
      H5Pget_layout(creation.id()) == H5D_CONTIGUOUS && H5Pget_external_count(creation.id()) == 0 &&
      H5Dget_storage_size(dataset_->id()) == bytes && H5Pget_driver(access.id()) == H5FD_SEC2 &&
      H5Fget_vfd_handle(file.id(), H5P_DEFAULT, &descriptor) >= 0;
  const auto offset = static_cast<Index>(H5Dget_offset(dataset_->id()));
  if (!is_plain || offset < 0) return std::nullopt;
  return Place{*static_cast<int*>(descriptor), offset};
}

}  // namespace gpudist::io
