// What goes with a collection's descriptors: its keypoints, and its images' global descriptors.

#include <cmath>
#include <cstring>
#include <numeric>

#include "io/collections/collection.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "io/records/record.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

/// Either one matrix for the whole collection, or a way to each image's.
struct ImageArrays {
  std::optional<MatrixSource> whole;
  std::function<std::optional<MatrixSource>(Index image)> find = [](Index) { return std::nullopt; };
};

/// The dataset is open only while it is read: an open one takes tens of kilobytes.
MatrixSource closed_matrix(const Hdf5Object& dataset, bool transpose) {
  MatrixSource matrix = hdf5_matrix(dataset, transpose);
  matrix.rows = {
      matrix.rows.rows, matrix.rows.row_bytes,
      [dataset, transpose](auto... part) { hdf5_matrix(dataset, transpose).rows.read(part...); },
      true};
  return matrix;
}

/// They are called `leaf`, or lie in a group of that name. Unless the name is required, they may
/// also be all that `object` holds.
ImageArrays hdf5_arrays(Hdf5Object object, const Collection& collection, const std::string& leaf,
                        bool needs_name, bool transpose) {
  if (const auto named = object.is_dataset() ? std::nullopt : object.find(leaf)) {
    object = *named;
    needs_name = false;
  }
  if (object.is_dataset()) return {hdf5_matrix(object, transpose)};
  return {.find = [=, &collection](Index image) -> std::optional<MatrixSource> {
    const std::optional<Hdf5Object> own = object.find(collection.names[image]);
    if (own && own->is_dataset() && !needs_name) return closed_matrix(*own, transpose);
    const auto inside = own && !own->is_dataset() ? own->find(leaf) : std::nullopt;
    // hloc's keypoints are rows, although its descriptors are columns.
    return inside ? std::optional(closed_matrix(*inside, false)) : std::nullopt;
  }};
}

ImageArrays arrays_in(const InputFile& file, const std::string& path, const Collection& collection,
                      const std::string& leaf, bool transpose) {
  if (file.kind == FileKind::hdf5)
    return hdf5_arrays(Hdf5Object(file).at(path), collection, leaf, false, transpose);
  if (file.arrays.size() < 2) return {open_matrix(file, path, transpose)};
  return {.find = [=, &collection](Index image) -> std::optional<MatrixSource> {
    const auto& arrays = file.arrays;
    const auto own = arrays[0].name.empty() && arrays.size() == collection.names.size()
                         ? arrays.begin() + image
                         : std::ranges::find(arrays, collection.names[image], &Array::name);
    return own != arrays.end() ? std::optional(memory_matrix(file, *own, transpose)) : std::nullopt;
  }};
}

ImageArrays keypoint_arrays(const KeypointInput& input, const Collection& collection,
                            bool transpose, const TargetDatabase& target) {
  const FeatureFile opened = open_features(input.source, target);
  if (opened.database) {
    return {.find = [&collection, all = colmap_keypoints(opened.database)](Index image) {
      const auto own = all.find(collection.names[image]);
      return own != all.end() ? std::optional(own->second) : std::nullopt;
    }};
  }
  const std::string& path = input.source.path;
  if (!input.has_descriptors)
    return arrays_in(opened.file, path, collection, "keypoints", transpose);
  if (opened.file.kind != FileKind::hdf5) return {};
  const Hdf5Object root(opened.file);
  const Hdf5Object group = root.at(path);
  // Two groups side by side may have a dataset for each image.
  const bool is_beside = group.path().ends_with("/descriptors") && !group.find("keypoints");
  return hdf5_arrays(is_beside ? root.at(group.path().substr(0, group.path().rfind('/'))) : group,
                     collection, "keypoints", true, transpose);
}

RowSource as_keypoints(const MatrixSource& matrix, const std::string& field) {
  constexpr Index kMostColumns = 16;
  constexpr double kMostPixels = 1e9;
  if (matrix.columns < 2 || matrix.columns > kMostColumns) {
    throw InputError(matrix.name, " is ", shape_and_type(matrix),
                     ", but keypoints have x, y and at most ", kMostColumns - 2,
                     " more columns; name them with `", field, "`");
  }
  // A table may have an id or a scale before them.
  std::array<Index, 2> places{0, 1};
  const std::vector<std::string>& titles = matrix.header.names;
  if (std::ranges::count(titles, "x", lower_case) == 1 &&
      std::ranges::count(titles, "y", lower_case) == 1) {
    places = {std::ranges::find(titles, "x", lower_case) - titles.begin(),
              std::ranges::find(titles, "y", lower_case) - titles.begin()};
  }
  const auto stored = std::make_shared<const MatrixSource>(matrix);
  return matrix.rows.derived(
      matrix.rows.rows, kBytesOf<Keypoint>, [=](Index first, Index count, std::uint8_t* out) {
        std::vector<std::uint8_t> bytes(count * stored->rows.row_bytes);
        stored->rows.read(first, count, bytes.data());
        const Numbers values = as_doubles(stored->type, bytes.data(), count * stored->columns);
        for (Index i = 0; i < 2 * count; ++i) {
          const double value = values[i / 2 * stored->columns + places.at(i % 2)];
          if (!(std::abs(value) <= kMostPixels)) {
            throw InputError(stored->name, " has a keypoint at ", value, " in ",
                             row_from_zero(first + i / 2), "; remove it and its descriptor");
          }
          const auto pixels = static_cast<float>(value);
          std::memcpy(out + i * sizeof(pixels), &pixels, sizeof(pixels));
        }
      });
}

}  // namespace

std::vector<RowSource> open_keypoints(const KeypointInput& input, const Collection& collection,
                                      const std::function<bool(Index)>& wanted, bool transpose,
                                      const TargetDatabase& target) {
  const ImageArrays arrays = keypoint_arrays(input, collection, transpose, target);
  const auto counted_right = [&](const MatrixSource& own, Index rows, const std::string& whose) {
    if (own.rows.rows == rows) return as_keypoints(own, input.field);
    throw InputError(own.name, " has ", counted(own.rows.rows, "keypoint"), ", but ",
                     whose == own.name ? "it" : whose, " has ", counted(rows, "descriptor"),
                     "; give a row for each, in `", input.field, "`");
  };
  Index total = 0;
  for (const MatrixSource& image : collection.images) total += image.rows.rows;
  const RowSource whole =
      arrays.whole ? counted_right(*arrays.whole, total, collection.name) : RowSource{};
  std::vector<RowSource> keypoints;
  for (Index first = 0; const MatrixSource& image : collection.images) {
    const Index number = std::ssize(keypoints);
    const Index rows = image.rows.rows;
    if (rows == 0 || !wanted(number)) {
      keypoints.push_back({0, kBytesOf<Keypoint>, [](Index, Index, std::uint8_t*) {}});
    } else if (arrays.whole) {
      keypoints.push_back(row_range(whole, {first, rows}));
    } else if (const std::optional<MatrixSource> own = arrays.find(number)) {
      keypoints.push_back(counted_right(*own, rows, image.name));
    } else {
      throw InputError(input.source.text(), " has no keypoints of the image '",
                       collection.names[number], "'; name them with `", input.field, "`");
    }
    first += rows;
  }
  return keypoints;
}

Array read_global_descriptors(const Source& source, const Collection& collection) {
  const Index images = std::ssize(collection.names);
  const ImageArrays arrays =
      arrays_in(open_input(source), source.path, collection, "global_descriptor", false);
  if (arrays.whole && arrays.whole->rows.rows != images) {
    throw InputError(arrays.whole->name, " is ", shape_and_type(*arrays.whole), ", but there are ",
                     counted(images, "image"), "; give a row for each");
  }
  const auto values = std::make_shared<Numbers>();
  for (Index image = 0; image < (arrays.whole ? 1 : images); ++image) {
    const std::optional<MatrixSource> own = arrays.whole ? arrays.whole : arrays.find(image);
    if (!own) {
      throw InputError(source.text(), " has no global descriptor of the image '",
                       collection.names[image], "'; give one for each");
    }
    const Index size = own->rows.rows * own->columns;
    if (!arrays.whole &&
        (std::min(own->rows.rows, own->columns) != 1 || size * image != std::ssize(*values))) {
      throw InputError(own->name, " is ", shape_and_type(*own),
                       "; global descriptors are vectors, and all of one length");
    }
    values->resize(values->size() + size);
    as_numbers(*own, ScalarType::float64)
        .read(0, own->rows.rows, reinterpret_cast<std::uint8_t*>(&*(values->end() - size)));
  }
  Array rows = Array::of(source.text(), *values, {images, std::ssize(*values) / images});
  rows.owner = values;
  return rows;
}

}  // namespace gpudist::io
