#include "io/collections/collection.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "io/matrices/matrix_sets.hpp"

namespace gpudist::io {
namespace {

Collection read_layout(const Source& source, std::optional<bool> transpose,
                       const TargetDatabase& target) {
  const auto [file, database] = open_features(source, target);
  if (database) return colmap_collection(database);
  if (file.kind == FileKind::hdf5) {
    return hdf5_collection(Hdf5Object(file).at(source.path), transpose);
  }
  if (file.kind == FileKind::memory) {
    Collection collection{.name = file.name, .layout = "one array per image", .is_a_list = true};
    for (const Array& image : file.arrays) {
      collection.add(image.name.empty() ? std::to_string(collection.images.size()) : image.name,
                     memory_matrix(file, image, transpose.value_or(false)));
    }
    return collection;
  }
  if (file.kind == FileKind::other) refuse_kind(file);
  throw InputError(file.name, " is ", file.description, ", but a collection of images is an HDF5 ",
                   "file or a COLMAP database; `match2nn()` matches two single matrices");
}

/// What is saved for an image without features often has no real width or type, so such images
/// take those of the others.
void settle_widths(std::vector<MatrixSource>& images) {
  const auto has_rows = [](const MatrixSource& image) { return image.rows.rows > 0; };
  const auto first = std::ranges::find_if(images, has_rows);
  const MatrixSource model = first != images.end() ? *first : MatrixSource{.columns = 1};
  for (MatrixSource& image : images) {
    if (!has_rows(image)) {
      image.type = model.type;
      image.columns = model.columns;
      image.rows.row_bytes = model.columns * bytes_of(model.type);
    } else if (image.columns != model.columns) {
      throw InputError("unequal widths: ", model.name, " is ", shape_and_type(model), " and ",
                       image.name, " is ", shape_and_type(image), "; ",
                       image.rows.rows == model.rows.rows
                           ? "add or leave out `transpose` if rows and columns are swapped"
                           : "all images must have the same kind of descriptor");
    }
  }
}

/// Wider integers are narrowed to the type of the narrowest image.
CollectionRows bit_rows(const std::vector<MatrixSource>& images) {
  const auto rank = [](const MatrixSource& image) {
    return std::pair(image.rows.rows == 0, image.type);
  };
  const MatrixSource& narrowest = *std::ranges::min_element(images, {}, rank);
  CollectionRows rows;
  for (const MatrixSource& image : images) {
    PackedBits packed = as_packed_bits({image, narrowest});
    rows.format = {Metric::hamming, ScalarType::uint8, packed.query.row_bytes};
    rows.bits = packed.bits;
    rows.images.push_back(std::move(packed.query));
  }
  return rows;
}

CollectionRows number_rows(Metric metric, const std::vector<MatrixSource>& images) {
  CollectionRows rows{{metric, images[0].type, images[0].columns}};
  ScalarType& type = rows.format.type;
  for (const MatrixSource& image : images) type = common_descriptor_type(type, image.type);
  for (const MatrixSource& image : images) rows.images.push_back(as_numbers(image, type));
  return rows;
}

}  // namespace

void Collection::add(std::string image_name, MatrixSource descriptors) {
  descriptors.name = describe(image_name);
  if (descriptors.rows.rows > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(descriptors.name, " has 2^31 descriptors or more; use `match2nn()`");
  }
  names.push_back(std::move(image_name));
  images.push_back(std::move(descriptors));
}

const MatrixSource& Collection::widest_image() const {
  return *std::ranges::max_element(images, {}, &MatrixSource::type);
}

Collection open_collection(const Source& source, std::optional<bool> transpose,
                           const TargetDatabase& target) {
  Collection collection = read_layout(source, transpose, target);
  if (collection.images.empty()) {
    throw InputError(collection.name, " holds no images; check the step that wrote it");
  }
  settle_widths(collection.images);
  return collection;
}

Collection joined(Collection first, Collection second) {
  std::ranges::move(second.names, std::back_inserter(first.names));
  std::ranges::move(second.images, std::back_inserter(first.images));
  settle_widths(first.images);
  return first;
}

CollectionRows rows_for(Metric metric, const Collection& collection) {
  return metric == Metric::hamming ? bit_rows(collection.images)
                                   : number_rows(metric, collection.images);
}

}  // namespace gpudist::io
