#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "gpudist/io/collection.hpp"
#include "gpudist/io/hdf5_dataset.hpp"
#include "gpudist/io/scalars.hpp"

namespace gpudist::io {
namespace {

/// By their paths below a group, in byte order.
using Datasets = std::map<std::string, Hdf5Object>;

constexpr std::string_view kHlocDescriptors = "/descriptors";

/// Appends a list of row numbers, none below the one before it.
void append_offsets(const Hdf5Object& dataset, std::vector<Index>& offsets) {
  const MatrixSource list = hdf5_matrix(dataset, false);
  if (list.columns > 1 && list.rows.rows > 1) {
    throw InputError(list.name, " is ", shape_and_type(list), "; it must be a list of row numbers");
  }
  std::vector<std::uint8_t> bytes(list.rows.rows * list.rows.row_bytes);
  list.rows.read(0, list.rows.rows, bytes.data());
  for (Index i = 0; i < list.rows.rows * list.columns; ++i) {
    const ExactNumber value = value_at(list.type, bytes.data(), i);
    const Index least = offsets.empty() ? 0 : offsets.back();
    if (value != std::floor(value) || value < least || value > 0x1p62) {
      throw InputError(list.name, ", entry ", i, ": ", value, " is not a row number from ", least,
                       " on; store running totals, not the size of each image");
    }
    offsets.push_back(static_cast<Index>(value));
  }
}

std::vector<Index> read_offsets(const Hdf5Object& group, const MatrixSource& descriptors) {
  std::vector<Index> offsets;
  std::optional<Hdf5Object> list = group.find("offsets");
  if (!list) {
    list = group.find("cumNumDescriptors");
    offsets.push_back(0);
  }
  if (!list) {
    throw InputError(group.name(), " has /descriptors but neither /offsets nor ",
                     "/cumNumDescriptors; add one, to say where each image's rows start");
  }
  append_offsets(*list, offsets);
  if (offsets.empty() || offsets[0] != 0) {
    throw InputError(list->name(), " does not start with 0; it needs one entry more than there ",
                     "are images, from 0 to the number of descriptors");
  }
  if (offsets.back() != descriptors.rows.rows) {
    throw InputError(list->name(), " ends at ", offsets.back(), ", but ", descriptors.name, " has ",
                     counted(descriptors.rows.rows, "descriptor"), "; ",
                     offsets.back() == descriptors.columns ? "add or leave out --transpose"
                                                           : "its last entry must be that number");
  }
  return offsets;
}

std::vector<std::string> read_names(const Hdf5Object& group, Index images) {
  std::vector<std::string> names;
  const std::optional<Hdf5Object> list = group.find("names");
  if (!list || !list->is_dataset()) {
    for (Index image = 0; image < images; ++image) names.push_back(std::to_string(image));
    return names;
  }
  const DatasetReader reader(*list);
  const Shape shape = reader.info().stored_shape();
  names = reader.read_strings({Shape(shape.size(), 0), shape});
  if (std::ssize(names) != images) {
    throw InputError(list->name(), " has ", counted(std::ssize(names), "name"), " for ",
                     counted(images, "image"), "; store one for each");
  }
  return names;
}

Collection read_plain(const Hdf5Object& group, const Hdf5Object& dataset, bool transpose) {
  const auto all = std::make_shared<const MatrixSource>(hdf5_matrix(dataset, transpose));
  const std::vector<Index> offsets = read_offsets(group, *all);
  std::vector<std::string> names = read_names(group, std::ssize(offsets) - 1);
  Collection collection{group.name(), "one matrix with offsets"};
  for (std::size_t image = 0; image < names.size(); ++image) {
    const Index start = offsets[image];
    const auto read = [all, start](Index first, Index count, std::uint8_t* out) {
      all->rows.read(start + first, count, out);
    };
    collection.add(std::move(names[image]),
                   {.type = all->type,
                    .columns = all->columns,
                    .rows = {offsets[image + 1] - start, all->rows.row_bytes, read}});
  }
  return collection;
}

/// The dataset is open only while it is read: an open one takes tens of kilobytes.
MatrixSource image_of(const Hdf5Object& dataset, bool transpose) {
  const DatasetInfo info = describe(dataset);
  if (element_count(info.shape, dataset.file_name()) == 0) return {};
  if (!info.type || info.shape.size() != 2) {
    throw InputError(dataset.name(), " is ", shape_and_type(info), ", not a matrix of ",
                     "descriptors; name a group that holds only images, as FILE:/group");
  }
  const Index columns = info.shape[transpose ? 0 : 1];
  const auto read = [dataset, transpose](Index first, Index count, std::uint8_t* out) {
    hdf5_matrix(dataset, transpose).rows.read(first, count, out);
  };
  return {.type = *info.type,
          .columns = columns,
          .rows = {info.shape[transpose ? 1 : 0], columns * bytes_of(*info.type), read}};
}

/// Leaves out results that gpudist has put in the same file.
Datasets datasets_below(const Hdf5Object& group) {
  constexpr std::string_view kResultMark = "/timings/total";
  Datasets datasets;
  std::vector<std::string> results;
  for (Hdf5Object& dataset : group.datasets()) {
    std::string path = dataset.path().substr(group.path().size() + 1);
    if (path.ends_with(kResultMark)) {
      results.push_back(path.substr(0, path.size() - kResultMark.size() + 1));
    }
    datasets.emplace(std::move(path), std::move(dataset));
  }
  for (const std::string& result : results) {
    std::erase_if(datasets, [&](const auto& entry) { return entry.first.starts_with(result); });
  }
  return datasets;
}

/// The descriptors of each image in hloc's layout; none in any other.
Datasets hloc_images(const Datasets& datasets) {
  Datasets images;
  for (const auto& [path, dataset] : datasets) {
    if (!path.ends_with(kHlocDescriptors)) continue;
    images.emplace(path.substr(0, path.size() - kHlocDescriptors.size()), dataset);
  }
  return images;
}

/// hloc stores descriptors as columns, but some of its relatives store rows. The keypoints tell.
bool has_descriptors_in_rows(const Datasets& images, const Datasets& datasets) {
  for (const auto& [name, descriptors] : images) {
    const auto keypoints = datasets.find(name + "/keypoints");
    if (keypoints == datasets.end()) continue;
    const Shape shape = describe(descriptors).shape;
    const Shape points = describe(keypoints->second).shape;
    if (shape.size() != 2 || points.empty() || points[0] == 0 || shape[0] == shape[1]) continue;
    return points[0] == shape[0];
  }
  return false;
}

}  // namespace

Collection hdf5_collection(const Hdf5Object& group, bool transpose) {
  if (group.is_dataset()) {
    throw InputError(group.name(), " is one dataset, not a collection of images; name the file ",
                     "or group that holds them, or match two matrices with 'gpudist match2nn'");
  }
  if (const std::optional<Hdf5Object> all = group.find("descriptors"); all && all->is_dataset()) {
    return read_plain(group, *all, transpose);
  }
  const Datasets datasets = datasets_below(group);
  const Datasets hloc = hloc_images(datasets);
  Collection collection{group.name(), hloc.empty() ? "one dataset per image" : "hloc's layout"};
  const bool by_columns = hloc.empty() ? transpose : !has_descriptors_in_rows(hloc, datasets);
  for (const auto& [name, dataset] : hloc.empty() ? datasets : hloc) {
    collection.add(name, image_of(dataset, by_columns));
  }
  return collection;
}

}  // namespace gpudist::io
