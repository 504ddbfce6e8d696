#include "io/collections/match_layouts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "io/collections/match_names.hpp"

namespace gpudist::io {
namespace {

/// For each descriptor of an image, the row that it matches, or -1.
void spread(std::span<const Match> matches, Index rows, std::vector<Index>& out) {
  out.assign(rows, -1);
  for (const Match& match : matches) out[match.rows[0]] = match.rows[1];
}

/// distance_of, remembering COLMAP's angles: each takes as long as writing ten matches, and its
/// descriptors give only 512^2 + 1 different ones.
class Distances {
 public:
  explicit Distances(Distance distance)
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
MatchWriter plain_hdf5_writer(const MatchSubject& subject, Hdf5Result& result) {
  return {[&result, distance = Distances(subject.distance), total = Index{0},
           rows = std::vector<Index>(), distances = std::vector<Value>()](
              ImagePair pair, std::span<const Match> matches) mutable {
    rows.resize(2 * matches.size());
    distances.resize(matches.size());
    for (std::size_t i = 0; i < matches.size(); ++i) {
      std::ranges::copy(matches[i].rows, &rows[2 * i]);
      distances[i] = static_cast<Value>(distance(matches[i].measure));
    }
    total += std::ssize(matches);
    result.append<Index>("pairs", std::array<Index, 2>{pair.a, pair.b});
    result.append<Index>("offsets", std::array{total});
    result.append<Index>("matches", rows);
    result.append<Value>("distance", distances);
  }};
}

}  // namespace

MatchWriter plain_writer(const MatchSubject& subject, Hdf5Result& result) {
  const bool counts_bits = subject.distance == Distance::hamming;
  result.strings("names", subject.names);
  result.create_growing("pairs", ScalarType::int64, {2});
  result.create_growing("offsets", ScalarType::int64, {});
  result.create_growing("matches", ScalarType::int64, {2});
  result.create_growing("distance", counts_bits ? ScalarType::int32 : ScalarType::float64, {});
  result.append<Index>("offsets", std::array{Index{0}});
  return counts_bits ? plain_hdf5_writer<std::int32_t>(subject, result)
                     : plain_hdf5_writer<double>(subject, result);
}

MatchWriter plain_writer(const MatchSubject& subject, CsvWriter& csv) {
  return {[&subject, &csv](ImagePair pair, std::span<const Match> matches) {
    for (const auto& [rows, measure] : matches) {
      csv.field(subject.names[pair.a]);
      csv.field(subject.names[pair.b]);
      if (subject.distance == Distance::hamming) {
        csv.row(rows[0], rows[1], static_cast<Index>(measure));
      } else {
        csv.row(rows[0], rows[1], distance_of(subject.distance, measure));
      }
    }
  }};
}

MatchWriter correspondence_writer(const MatchSubject& subject, Hdf5Result& result) {
  const Index columns = std::reduce(subject.rows.begin(), subject.rows.end());
  result.strings("names", subject.names);
  result.create("correspondence", ScalarType::int64, {std::ssize(subject.names), columns});
  return {[&subject, &result, row = std::vector<Index>(), part = std::vector<Index>()](
              ImagePair pair, std::span<const Match> matches) mutable {
    spread(matches, subject.rows[pair.a], part);
    row.insert(row.end(), part.begin(), part.end());
    if (pair.a + 1 < std::ssize(subject.names)) return;
    result.write<Index>("correspondence", pair.b, row);
    row.clear();
  }};
}

MatchWriter correspondence_writer(const MatchSubject& subject, CsvWriter& csv) {
  return {[&subject, &csv, part = std::vector<Index>()](ImagePair pair,
                                                        std::span<const Match> matches) mutable {
    spread(matches, subject.rows[pair.a], part);
    for (const Index row : part) csv.field(row);
    if (pair.a + 1 == std::ssize(subject.names)) csv.end_row();
  }};
}

MatchWriter colmap_writer(const MatchSubject& subject, CsvWriter& words) {
  check_colmap_names(subject);
  return {[&subject, &words](ImagePair pair, std::span<const Match> matches) {
    words.row(subject.names[pair.a], subject.names[pair.b]);
    for (const Match& match : matches) words.row(match.rows[0], match.rows[1]);
    words.end_row();
  }};
}

}  // namespace gpudist::io
