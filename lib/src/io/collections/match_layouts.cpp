#include "io/collections/match_layouts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace gpudist::io {
namespace {

/// distance_of, remembering COLMAP's angles: each takes as long as writing ten matches, and its
/// descriptors give only 512^2 + 1 different ones.
class DistanceCache {
 public:
  explicit DistanceCache(Distance distance)
      : distance_(distance), angles_(distance == Distance::colmap ? 512 * 512 + 1 : 0, -1) {}

  double operator()(double measure) {
    const double dot = -measure;
    if (dot < 0 || dot >= static_cast<double>(angles_.size()) || dot != std::floor(dot)) {
      return distance_of(distance_, measure);
    }
    double& angle = angles_[static_cast<std::size_t>(dot)];
    if (angle < 0) angle = distance_of(distance_, measure);
    return angle;
  }

 private:
  Distance distance_;
  std::vector<double> angles_;
};

template <class Value>
MatchWriter plain_writer_of(const MatchSubject& subject, ResultWriter& result) {
  result.create("distance", scalar_type_of<Value>(), {kGrowing});
  result.write({0, {Array::of("offsets", std::array{Index{0}})}});
  if (subject.is_verified) {
    result.create("geometry", ScalarType::int32, {kGrowing});
    result.create("model", ScalarType::float64, {kGrowing, 3, 3});
  }
  return {[&subject, &result, distance = DistanceCache(subject.distance), total = Index{0},
           next = Index{0}, rows = std::vector<Index>(),
           distances = std::vector<Value>()](const MatchedPair& found) mutable {
    const auto& [pair, matches, rejected, two_view] = found;
    rows.resize(2 * matches.size());
    distances.resize(matches.size());
    for (std::size_t i = 0; i < matches.size(); ++i) {
      std::ranges::copy(matches[i].rows, &rows[2 * i]);
      distances[i] = static_cast<Value>(distance(matches[i].measure));
    }
    total += std::ssize(matches);
    const std::array<Index, 2> images{pair.a, pair.b};
    const std::array<std::int32_t, 1> geometry{two_view.geometry};
    Block block{
        next++,
        {Array::of("pairs", images, {1, 2}), Array::of("offsets", std::span(&total, 1)),
         Array::of("matches", rows, {std::ssize(matches), 2}), Array::of("distance", distances)}};
    if (subject.is_verified) {
      block.datasets.push_back(Array::of("geometry", geometry));
      block.datasets.push_back(Array::of("model", two_view.model, {1, 3, 3}));
    }
    result.write(block);
  }};
}

}  // namespace

MatchWriter plain_writer(const MatchSubject& subject, ResultWriter& result) {
  result.name_items(subject.names);
  result.create("pairs", ScalarType::int64, {kGrowing, 2});
  result.create("offsets", ScalarType::int64, {kGrowing});
  result.create("matches", ScalarType::int64, {kGrowing, 2});
  return subject.distance == Distance::hamming ? plain_writer_of<std::int32_t>(subject, result)
                                               : plain_writer_of<double>(subject, result);
}

MatchWriter correspondence_writer(const MatchSubject& subject, ResultWriter& result) {
  const Index images = std::ssize(subject.names);
  result.name_items(subject.names);
  result.create("correspondence", ScalarType::int64,
                {images, std::reduce(subject.rows.begin(), subject.rows.end())});
  return {
      [&subject, &result, images, row = std::vector<Index>()](const MatchedPair& found) mutable {
        const ImagePair pair = found.images;
        const std::size_t start = row.size();
        row.resize(start + subject.rows[pair.a], -1);
        for (const Match& match : found.matches) row[start + match.rows[0]] = match.rows[1];
        if (pair.a + 1 < images) return;
        result.write({pair.b, {Array::of("correspondence", row, {1, std::ssize(row)})}});
        row.clear();
      }};
}

MatchWriter colmap_writer(const MatchSubject& subject, CsvWriter& words) {
  return {[&subject, &words](const MatchedPair& found) {
    words.row(subject.names[found.images.a], subject.names[found.images.b]);
    for (const Match& match : found.matches) words.row(match.rows[0], match.rows[1]);
    words.end_row();
  }};
}

}  // namespace gpudist::io
