#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/pair_list.hpp"
#include "io/collections/database.hpp"
#include "io/matrices/matrix_source.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::io {

/// The descriptors of named images. Opening it reads their shapes only.
struct Collection {
  std::string name;         ///< FILE:/path, for messages
  std::string_view layout;  ///< "one dataset per image"
  std::vector<std::string> names;
  /// One matrix for each name, all equally wide. Its own `name` says which image it is.
  std::vector<MatrixSource> images;
  bool is_a_list = false;  ///< the user chose the images' order

  /// "image 'a.jpg' of FILE", for messages.
  std::string describe(const std::string& image_name) const {
    return "image '" + image_name + "' of " + name;
  }
  /// Sets the name of `descriptors`.
  void add(std::string image_name, MatrixSource descriptors);
  /// The first image of the last type, in the order of ScalarType.
  const MatrixSource& widest_image() const;
};

/// Tells the layout from the content. `transpose` reads columns as descriptors; it is needed only
/// where hloc's layout leaves that open, and has no say where the file does.
Collection open_collection(const Source& source, std::optional<bool> transpose,
                           const TargetDatabase& target = {});

/// The images of `first`, then those of `second`. Refuses unequal widths.
Collection joined(Collection first, Collection second);

/// The images of a collection in one format, checked as they are read.
struct CollectionRows {
  DescriptorFormat format;
  std::vector<RowSource> images;
  Index bits = 0;  ///< that can differ, under the Hamming distance
};

CollectionRows rows_for(Metric metric, const Collection& collection);

/// A row of one Keypoint for each descriptor. They come from `source`; if it `has_descriptors`,
/// only from what it calls keypoints. Images that are not `wanted` get none. Refuses missing and
/// miscounted keypoints now, offering `field`, and impossible ones as they are read.
struct KeypointInput {
  Source source;
  bool has_descriptors = false;
  std::string field;
};
std::vector<RowSource> open_keypoints(const KeypointInput& input, const Collection& collection,
                                      const std::function<bool(Index image)>& wanted,
                                      bool transpose, const TargetDatabase& target);

/// One row for each image.
Array read_global_descriptors(const Source& source, const Collection& collection);

// The readers behind those.
struct FeatureFile {
  InputFile file;
  std::shared_ptr<const Database> database;  ///< set if it is one; then it is to be used
};
FeatureFile open_features(const Source& source, const TargetDatabase& target);
Collection hdf5_collection(const Hdf5Object& group, std::optional<bool> transpose);
Collection colmap_collection(const std::shared_ptr<const Database>& database);
std::map<std::string, MatrixSource> colmap_keypoints(
    const std::shared_ptr<const Database>& database);

/// Reads two image names from each line, and drops repeated and reversed pairs. With `train`, the
/// second name is one of its images, which are numbered after those of `images`.
PairList read_pairs(const Source& source, const Collection& images, const Collection* train);

/// The same for the sets of a collection, which are named by their numbers.
PairList read_set_pairs(const Source& source, const std::string& collection, Index sets);

}  // namespace gpudist::io
