#pragma once

#include "io/collections/collection.hpp"
#include "io/collections/match_layouts.hpp"

namespace gpudist::io {

/// The tables `matches` and `two_view_geometries` of a COLMAP database.
class ColmapMatches {
 public:
  /// Refuses paired images that the database lacks, or that have other keypoints there.
  ColmapMatches(TargetDatabase database, const MatchSubject& subject, bool overwrite);

  /// False for an image with itself and, unless it is to be overwritten, for a pair that is there.
  bool takes(ImagePair pair);
  /// Of a pair that is there.
  Index inliers_of(ImagePair pair);
  /// Leaves out a pair that it does not take.
  void write(const MatchedPair& found);
  void commit() const { database_->commit(); }

 private:
  struct Image {
    Index id = 0;
    std::array<double, 2> size{};  ///< in pixels
    MatrixSource keypoints;
  };

  Index id_of(ImagePair pair) const;
  bool is_watermark(const MatchedPair& found) const;

  TargetDatabase database_;
  bool overwrite_;
  std::vector<Image> images_;
  Database::Statement find_, insert_matches_, insert_geometry_;
};

}  // namespace gpudist::io
