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

Index length_of(const Part& part, const std::string& dataset) {
  const Shape& shape = part.dataset(dataset).shape;
  if (shape.size() != 1) part.refuse_damaged("has no list of " + dataset);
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

void replay_part(const Part& part, const MatchSubject& subject, PartReading reading,
                 const MatchWriter& writer) {
  const Hdf5Object group = part.open();
  const Index total = length_of(part, "shard_measure");
  PartRows offsets(part, group, "offsets", part.range.count + 1, reading);
  PartRows rows(part, group, "matches", total, reading);
  PartRows measures(part, group, "shard_measure", total, reading);
  std::vector<Match> matches;
  Index done = checked(offsets.next(1).indices(1)[0], 1, "offsets", part);
  for (Index position = part.range.first; position < part.range.end(); ++position) {
    const ImagePair pair = subject.pairs[position];
    const Index end = std::max<Index>(offsets.next(1).indices(1)[0], -1);
    const Index count = checked(end - done, subject.rows[pair.a] + 1, "offsets", part);
    const std::span<const Index> found = rows.next(count).indices(2);
    const std::span<const double> measure = measures.next(count).doubles(1);
    matches.resize(count);
    for (Index i = 0; i < count; ++i) {
      matches[i] = {{checked(found[2 * i], subject.rows[pair.a], "matches", part),
                     checked(found[2 * i + 1], subject.rows[pair.b], "matches", part)},
                    measure[i]};
    }
    writer.write(pair, matches);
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
  return {[&result, plain = plain_writer(subject, result), measures = std::vector<double>()](
              ImagePair pair, std::span<const Match> matches) mutable {
    plain.write(pair, matches);
    measures.resize(matches.size());
    std::ranges::transform(matches, measures.begin(), &Match::measure);
    result.write({0, {Array::of("shard_measure", measures)}});
  }};
}

MatchSubject read_subject(const Parts& parts, PartReading reading) {
  const Part& first = parts[0];
  const auto* distance = std::ranges::find(kDistances, first.text("shard_distance"));
  if (distance == kDistances.end()) first.refuse_damaged("names an unknown distance");
  MatchSubject subject{.first_train = first.integer("shard_first_train"),
                       .distance = static_cast<Distance>(distance - kDistances.begin()),
                       .bits = first.integer("shard_bits")};
  read_images(first, reading, subject);
  for (const Part& part : parts) read_pairs(part, reading, subject);
  return subject;
}

void replay_matches(const Parts& parts, const MatchSubject& subject, PartReading reading,
                    const MatchWriter& writer) {
  for (const Part& part : parts) replay_part(part, subject, reading, writer);
}

}  // namespace gpudist::io
