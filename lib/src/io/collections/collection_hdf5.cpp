#include <map>
#include <memory>
#include <utility>

#include "io/collections/collection.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/records/record.hpp"
#include "io/results/stored_results.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

/// By their paths below a group, in byte order.
using Datasets = std::map<std::string, Hdf5Object>;

constexpr std::string_view kHlocDescriptors = "/descriptors";

std::vector<Index> image_offsets(const Hdf5Object& group, const MatrixSource& descriptors) {
  const std::optional<Hdf5Object> offsets = group.find("offsets");
  const std::optional<Hdf5Object> dataset = offsets ? offsets : group.find("cumNumDescriptors");
  if (!dataset) {
    throw InputError(group.name(), " has /descriptors but neither /offsets nor ",
                     "/cumNumDescriptors; add one, to say where each image's rows start");
  }
  const Record list = hdf5_record(*dataset);
  const Index rows = descriptors.rows.rows;
  const Index columns = descriptors.columns;
  if (rows != columns && list.size() > 0 && list.read().back() == static_cast<double>(columns)) {
    throw InputError(list.name, " ends at ", columns, ", but ", descriptors.name, " has ",
                     counted(rows, "descriptor"), "; add or leave out `transpose`");
  }
  return read_offsets(list, rows, "descriptor", !offsets);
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
  const MatrixSource all = hdf5_matrix(dataset, transpose);
  // Each image gets a copy, which must be small.
  const RowSource shared =
      all.rows.derived(all.rows.rows, all.rows.row_bytes,
                       [read = std::make_shared<RowSource::Read>(all.rows.read)](auto... part) {
                         (*read)(part...);
                       });
  const std::vector<Index> offsets = image_offsets(group, all);
  std::vector<std::string> names = read_names(group, std::ssize(offsets) - 1);
  Collection collection{
      .name = group.name(), .layout = "one matrix with offsets", .is_a_list = true};
  for (std::size_t image = 0; image < names.size(); ++image) {
    collection.add(
        std::move(names[image]),
        {.type = all.type,
         .columns = all.columns,
         .rows = row_range(shared, {offsets[image], offsets[image + 1] - offsets[image]})});
  }
  return collection;
}

/// The dataset is open only while it is read: an open one takes tens of kilobytes.
MatrixSource image_of(const Hdf5Object& dataset, bool transpose) {
  const DatasetInfo info = describe_readable(dataset);
  if (element_count(info.shape, dataset.file_name()) == 0) return {};
  if (!info.type || info.shape.size() != 2) {
    throw InputError(dataset.name(), " is ", shape_and_type(info), ", not a matrix of ",
                     "descriptors; name a group that holds only images, as FILE:/group, or ask ",
                     "`info()` what can read the file");
  }
  const Index columns = info.shape[transpose ? 0 : 1];
  const auto read = [dataset, transpose](Index first, Index count, std::uint8_t* out) {
    hdf5_matrix(dataset, transpose).rows.read(first, count, out);
  };
  return {.type = *info.type,
          .columns = columns,
          .rows = {info.shape[transpose ? 1 : 0], columns * bytes_of(*info.type), read, true}};
}

Datasets datasets_below(const Hdf5Object& group) {
  Datasets datasets;
  for (const Hdf5Object& dataset : input_datasets(group)) {
    datasets.emplace(dataset.path().substr(group.path().size() + 1), dataset);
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

/// hloc stores descriptors as columns, but some of its relatives store rows. The number of
/// keypoints or scores tells, or else the axis on which two images differ.
bool has_descriptors_in_columns(const Datasets& images, const Datasets& datasets,
                                std::optional<bool> transpose) {
  Shape first;
  for (const auto& [name, descriptors] : images) {
    const Shape shape = describe(descriptors).shape;
    if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0) continue;
    for (const char* beside : {"/keypoints", "/scores"}) {
      const auto found = datasets.find(name + beside);
      const Shape points = found != datasets.end() ? describe(found->second).shape : Shape();
      if (!points.empty() && (points[0] == shape[0]) != (points[0] == shape[1])) {
        return points[0] == shape[1];
      }
    }
    if (first.empty()) first = shape;
    if (shape != first) return shape[1] != first[1];
  }
  if (transpose || first.empty()) return transpose.value_or(true);
  throw InputError(
      images.begin()->second.file_name(), ": every image's descriptors are ", shape_text(first),
      ", and no keypoints show which axis counts them; add ",
      "`transpose` if each column is a descriptor, or `transpose = false` if each row is");
}

}  // namespace

Collection hdf5_collection(const Hdf5Object& group, std::optional<bool> transpose) {
  if (group.is_dataset()) {
    throw InputError(group.name(), " is one dataset, not a collection of images; name the file ",
                     "or group that holds them, or match two matrices with `match2nn()`");
  }
  if (const std::optional<Hdf5Object> all = group.find("descriptors"); all && all->is_dataset()) {
    return read_plain(group, *all, transpose.value_or(false));
  }
  const Datasets datasets = datasets_below(group);
  const Datasets hloc = hloc_images(datasets);
  Collection collection{group.name(), hloc.empty() ? "one dataset per image" : "hloc's layout"};
  const bool by_columns = hloc.empty() ? transpose.value_or(false)
                                       : has_descriptors_in_columns(hloc, datasets, transpose);
  for (const auto& [name, dataset] : hloc.empty() ? datasets : hloc) {
    collection.add(name, image_of(dataset, by_columns));
  }
  return collection;
}

}  // namespace gpudist::io
