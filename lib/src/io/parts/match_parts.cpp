#include "io/parts/match_parts.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace gpudist::io {
namespace {

constexpr Index kMostRows = std::numeric_limits<std::int32_t>::max();
// In the order of the enumeration.
constexpr std::array<std::string_view, 4> kDistances{"hamming", "euclidean", "hloc", "colmap"};

/// `value`, which counts among `count` things.
std::int32_t checked(Index value, Index count, const char* dataset, const Part& part) {
  if (value < 0 || value >= std::min(count, kMostRows)) {
    part.refuse_damaged(concat("has the impossible value ", value, " in ", dataset));
  }
  return static_cast<std::int32_t>(value);
}

Index length_of(const Part& part, const std::string& dataset, std::size_t axes = 1) {
  const Shape& shape = part.dataset(dataset).shape;
  if (shape.size() != axes) part.refuse_damaged("has no list of " + dataset);
  return shape[0];
}

void read_images(const Part& part, PartReading reading, MatchSubject& subject) {
  const Hdf5Object group = part.open();
  const Index images = length_of(part, "names");
  subject.names = DatasetReader(group.at("names")).read_strings({{0}, {images}});
  PartRows rows(part, group, "shard_rows", images, reading);
  for (const Index count : rows.next(images).indices(1)) {
    subject.rows.push_back(checked(count, kMostRows, "shard_rows", part));
  }
}

void read_pairs(const Part& part, PartReading reading, MatchSubject& subject) {
  const Index images = std::ssize(subject.names);
  PartRows pairs(part, part.open(), "pairs", part.range.count, reading);
  for (Index i = 0; i < part.range.count; ++i) {
    const std::span<const Index> pair = pairs.next(1).indices(2);
    subject.pairs.add(
        {checked(pair[0], images, "pairs", part), checked(pair[1], images, "pairs", part)});
  }
}

/// `count` rows of `rows`, within the images of `pair`.
void read_matches(PartRows& rows, Index count, ImagePair pair, const MatchSubject& subject,
                  const Part& part, std::vector<Match>& matches) {
  matches.resize(checked(count, subject.rows[pair.a] + 1, "offsets", part));
  const std::span<const Index> found = rows.next(count).indices(2);
  for (Index i = 0; i < count; ++i) {
    matches[i].rows = {checked(found[2 * i], subject.rows[pair.a], "matches", part),
                       checked(found[2 * i + 1], subject.rows[pair.b], "matches", part)};
  }
}

/// What a part holds of its pairs' verification.
struct VerifiedRows {
  PartRows geometry, model, counts, rows;
  std::vector<Match> rejected;

  VerifiedRows(const Part& part, const Hdf5Object& group, PartReading reading)
      : geometry(part, group, "geometry", part.range.count, reading),
        model(part, group, "model", part.range.count, reading),
        counts(part, group, "shard_rejected_count", part.range.count, reading),
        rows(part, group, "shard_rejected", length_of(part, "shard_rejected", 2), reading) {}

  void add_next(MatchedPair& found, const MatchSubject& subject, const Part& part) {
    const auto kind = static_cast<Index>(geometry.next(1).window().at(0));
    found.two_view.geometry = static_cast<TwoView::Geometry>(checked(kind, 3, "geometry", part));
    std::ranges::copy(model.next(1).doubles(9), found.two_view.model.begin());
    read_matches(rows, counts.next(1).indices(1)[0], found.images, subject, part, rejected);
    found.rejected = rejected;
  }
};

void replay_part(const Part& part, const MatchSubject& subject, PartReading reading,
                 const MatchWriter& writer) {
  const Hdf5Object group = part.open();
  const Index total = length_of(part, "shard_measure");
  PartRows offsets(part, group, "offsets", part.range.count + 1, reading);
  PartRows rows(part, group, "matches", total, reading);
  PartRows measures(part, group, "shard_measure", total, reading);
  std::optional<VerifiedRows> verified;
  if (subject.is_verified) verified.emplace(part, group, reading);
  std::vector<Match> matches;
  Index done = checked(offsets.next(1).indices(1)[0], 1, "offsets", part);
  for (Index position = part.range.first; position < part.range.end(); ++position) {
    const ImagePair pair = subject.pairs[position];
    const Index end = std::max<Index>(offsets.next(1).indices(1)[0], -1);
    read_matches(rows, end - done, pair, subject, part, matches);
    const std::span<const double> measure = measures.next(end - done).doubles(1);
    for (Index i = 0; i < end - done; ++i) matches[i].measure = measure[i];
    MatchedPair found{pair, matches};
    if (verified) verified->add_next(found, subject, part);
    writer.write(found);
    done = end;
  }
  if (done != total) part.refuse_damaged("has matches that belong to no pair");
}

}  // namespace

MatchWriter part_writer(const MatchSubject& subject, ResultWriter& result) {
  result.attribute("shard_distance",
                   std::string(kDistances.at(static_cast<std::size_t>(subject.distance))));
  result.attribute("shard_bits", subject.bits);
  result.attribute("shard_first_train", subject.first_train);
  result.store({Array::of("shard_rows", subject.rows)});
  // A distance is rounded, so hloc's scores could not be had from it.
  result.create("shard_measure", ScalarType::float64, {kGrowing});
  // COLMAP's database keeps these too.
  if (subject.is_verified) {
    result.create("shard_rejected", ScalarType::int64, {kGrowing, 2});
    result.create("shard_rejected_count", ScalarType::int64, {kGrowing});
  }
  return {[&subject, &result, plain = plain_writer(subject, result)](const MatchedPair& found) {
    plain.write(found);
    std::vector<double> measures(found.matches.size());
    std::ranges::transform(found.matches, measures.begin(), &Match::measure);
    result.write({0, {Array::of("shard_measure", measures)}});
    if (!subject.is_verified) return;
    std::vector<Index> rows;
    for (const Match& match : found.rejected)
      rows.insert(rows.end(), match.rows.begin(), match.rows.end());
    const std::array count{std::ssize(found.rejected)};
    result.write({0,
                  {Array::of("shard_rejected", rows, {count[0], 2}),
                   Array::of("shard_rejected_count", count)}});
  }};
}

MatchSubject read_subject(const Parts& parts, PartReading reading) {
  const Part& first = parts[0];
  const auto* distance = std::ranges::find(kDistances, first.text("shard_distance"));
  if (distance == kDistances.end()) first.refuse_damaged("names an unknown distance");
  MatchSubject subject{.first_train = first.integer("shard_first_train"),
                       .distance = static_cast<Distance>(distance - kDistances.begin()),
                       .bits = first.integer("shard_bits"),
                       .is_verified = first.datasets.contains("geometry")};
  read_images(first, reading, subject);
  for (const Part& part : parts) read_pairs(part, reading, subject);
  return subject;
}

void replay_matches(const Parts& parts, const MatchSubject& subject, PartReading reading,
                    const MatchWriter& writer) {
  for (const Part& part : parts) replay_part(part, subject, reading, writer);
}

}  // namespace gpudist::io
