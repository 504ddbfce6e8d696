#include "io/collections/colmap_matches.hpp"

#include <Eigen/LU>
#include <cmath>
#include <iterator>

#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

// COLMAP's names for what a pair is.
enum Configuration : Index {
  kUndefined = 0,
  kUncalibrated = 3,
  kPlanarOrPanoramic = 6,
  kWatermark = 7
};

const Database& with_tables(const Database& database) {
  for (const auto& [table, column] : {std::pair("cameras", "width"),
                                      {"images", "camera_id"},
                                      {"matches", "pair_id"},
                                      {"two_view_geometries", "config"}}) {
    if (database.has_column(table, column)) continue;
    throw InputError("cannot add matches to ", database.name(), ": it lacks COLMAP's table '",
                     table, "'; name the database that 'colmap feature_extractor' wrote");
  }
  return database;
}

using Rows = std::vector<std::array<std::int32_t, 2>>;

Rows rows_of(std::span<const Match> matches) {
  Rows rows(matches.size());
  std::ranges::transform(matches, rows.begin(), &Match::rows);
  return rows;
}

}  // namespace

// Columns that are not named stay NULL, which every version reads as unknown.
ColmapMatches::ColmapMatches(TargetDatabase database, const MatchSubject& subject, bool overwrite)
    : database_(std::move(database)),
      overwrite_(overwrite),
      images_(subject.names.size()),
      find_(with_tables(*database_),
            "SELECT EXISTS (SELECT 1 FROM matches WHERE pair_id = ?1) OR count(*), total(rows) "
            "FROM two_view_geometries WHERE pair_id = ?1"),
      insert_matches_(*database_,
                      "REPLACE INTO matches (pair_id, rows, cols, data) VALUES (?, ?, 2, ?)"),
      insert_geometry_(*database_,
                       "REPLACE INTO two_view_geometries (pair_id, rows, cols, data, config, F, H) "
                       "VALUES (?, ?, 2, ?, ?, ?, ?)") {
  if (!subject.is_verified) {
    throw InputError("COLMAP's database takes only verified matches; run the shards with `verify`");
  }
  std::map<std::string, MatrixSource> keypoints = colmap_keypoints(database_);
  std::map<std::string, Image> stored;
  Database::Statement rows(
      *database_,
      "SELECT name, image_id, width, height FROM images LEFT JOIN cameras USING (camera_id)");
  while (rows.next_row()) {
    stored[rows.text(0)] = {
        rows.number(1),
        {static_cast<double>(rows.number(2)), static_cast<double>(rows.number(3))},
        keypoints[rows.text(0)]};
  }
  for (const std::int32_t image : subject.pairs.images()) {
    const auto own = stored.find(subject.names[image]);
    if (own == stored.end()) {
      throw InputError("cannot add matches to ", database_->name(), ": it has no image '",
                       subject.names[image], "'; import the images and their keypoints first");
    }
    const MatrixSource& points = own->second.keypoints;
    if (points.rows.rows != subject.rows[image] || (points.rows.rows > 0 && points.columns < 2)) {
      throw InputError(points.name, " has ", counted(points.rows.rows, "keypoint"),
                       ", but its matches are of ", counted(subject.rows[image], "descriptor"),
                       "; import the keypoints of these descriptors");
    }
    images_[image] = own->second;
  }
}

Index ColmapMatches::id_of(ImagePair pair) const {
  constexpr Index kMostImages = 2147483647;
  const auto [low, high] = std::minmax(images_[pair.a].id, images_[pair.b].id);
  return kMostImages * low + high;
}

bool ColmapMatches::takes(ImagePair pair) {
  if (images_[pair.a].id == images_[pair.b].id) return false;
  if (overwrite_) return true;
  find_.with(id_of(pair)).next_row();
  const bool is_there = find_.number(0) != 0;
  find_.with();
  return !is_there;
}

Index ColmapMatches::inliers_of(ImagePair pair) {
  find_.with(id_of(pair)).next_row();
  const Index inliers = find_.number(1);
  find_.with();
  return inliers;
}

/// A logo or a date that both images have printed on them, by COLMAP's own limits: 70% of the
/// inliers lie in the borders, a tenth of the diagonal wide, and share one shift.
bool ColmapMatches::is_watermark(const MatchedPair& found) const {
  constexpr double kShare = 0.7;
  constexpr double kMostError = 4;
  const std::array<const Image*, 2> images{&images_[found.images.a], &images_[found.images.b]};
  const std::array values{as_doubles(images[0]->keypoints, 1), as_doubles(images[1]->keypoints, 1)};
  std::vector<Eigen::Vector2d> shifts;
  for (const Match& match : found.matches) {
    std::array<Eigen::Vector2d, 2> at;
    bool is_in_borders = true;
    for (int side = 0; side < 2; ++side) {
      const Eigen::Array2d size(images.at(side)->size.data());
      at.at(side) = Eigen::Vector2d(
          &values.at(side)[match.rows.at(side) * images.at(side)->keypoints.columns]);
      const double room = at.at(side).array().min(size - at.at(side).array()).minCoeff();
      is_in_borders = is_in_borders && room < size.matrix().norm() / 10;
    }
    if (is_in_borders) shifts.emplace_back(at[1] - at[0]);
  }
  const double least = kShare * static_cast<double>(found.matches.size());
  if (static_cast<double>(shifts.size()) < least) return false;
  Eigen::Vector2d median;
  for (int axis = 0; axis < 2; ++axis) {
    const auto middle = shifts.begin() + std::ssize(shifts) / 2;
    std::ranges::nth_element(shifts, middle, {},
                             [&](const Eigen::Vector2d& shift) { return shift[axis]; });
    median[axis] = (*middle)[axis];
  }
  const auto is_shared = [&](const Eigen::Vector2d& shift) {
    return (shift - median).norm() <= kMostError;
  };
  return static_cast<double>(std::ranges::count_if(shifts, is_shared)) >= least;
}

void ColmapMatches::write(const MatchedPair& found) {
  if (!takes(found.images)) return;
  const TwoView::Geometry geometry = found.two_view.geometry;
  Rows inliers = rows_of(found.matches);
  Rows all;
  std::ranges::merge(inliers, rows_of(found.rejected), std::back_inserter(all));
  Eigen::Matrix<double, 3, 3, Eigen::RowMajor> model(found.two_view.model.data());
  // The image of the smaller id comes first.
  if (images_[found.images.a].id > images_[found.images.b].id) {
    for (Rows* rows : {&inliers, &all}) {
      for (auto& [first, second] : *rows) std::swap(first, second);
    }
    if (geometry == TwoView::kFundamental) model.transposeInPlace();
    if (geometry == TwoView::kHomography) model = model.inverse().eval();
  }
  Index configuration = geometry == TwoView::kNone ? kUndefined : kUncalibrated;
  if (geometry == TwoView::kHomography)
    configuration = is_watermark(found) ? kWatermark : kPlanarOrPanoramic;
  const auto model_if = [&](TwoView::Geometry kind) {
    return std::as_bytes(std::span(model.data(), geometry == kind ? model.size() : 0));
  };
  const Index id = id_of(found.images);
  insert_matches_.with(id, std::ssize(all), std::as_bytes(std::span(all))).next_row();
  insert_geometry_
      .with(id, std::ssize(inliers), std::as_bytes(std::span(inliers)), configuration,
            model_if(TwoView::kFundamental), model_if(TwoView::kHomography))
      .next_row();
}

}  // namespace gpudist::io
