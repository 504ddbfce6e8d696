#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "neighbours/collection.hpp"
#include "support/catch.hpp"

namespace gpudist {
namespace {

constexpr Index kRowBytes = sizeof(std::int32_t);

/// Stands in for a back end. Each row holds its image's number, and a pair gets a match for each
/// query that tells which rows the matcher had.
struct EchoMatcher {
  std::vector<Index> offsets;
  std::vector<std::int32_t> rows;
  Index holds = 0;
  Index most_rows = 0;
  Index rows_read = 0;

  void hold(std::span<const Index> new_offsets, const RowSource& source) {
    offsets.assign(new_offsets.begin(), new_offsets.end());
    rows.resize(source.rows);
    // In pieces that end inside images, as a back end with a staging buffer reads them.
    for (Index first = 0; first < source.rows; first += 7) {
      const Index count = std::min<Index>(7, source.rows - first);
      source.read(first, count, reinterpret_cast<std::uint8_t*>(&rows[first]));
    }
    ++holds;
    most_rows = std::max(most_rows, source.rows);
    rows_read += source.rows;
  }

  void match(std::span<const ImagePair> pairs, const PairSink& sink) const {
    for (Index first = 0; first < std::ssize(pairs); first += 5) {
      std::vector<Index> ends{0};
      std::vector<Match> matches;
      for (const auto& [a, b] :
           pairs.subspan(first, std::min<Index>(5, std::ssize(pairs) - first))) {
        for (Index row = offsets[a]; row < offsets[a + 1]; ++row) {
          matches.push_back({{rows[row], rows[offsets[b + 1] - 1]}});
        }
        ends.push_back(std::ssize(matches));
      }
      sink({first, ends, matches});
    }
  }
};

/// Image i has 8 + i % 5 rows: ten on average.
std::vector<RowSource> numbered_images(std::int32_t count) {
  std::vector<RowSource> images(count);
  for (std::int32_t image = 0; image < count; ++image) {
    images[image] = {8 + image % 5, kRowBytes, [image](Index /*first*/, Index rows, auto* out) {
                       for (Index i = 0; i < rows; ++i)
                         std::memcpy(out + i * kRowBytes, &image, kRowBytes);
                     }};
  }
  return images;
}

/// Checks that every pair arrives once, in order, with the matches of its own two images.
EchoMatcher run(const PairList& pairs, const CollectionPlan& plan) {
  const std::vector<RowSource> images = numbered_images(200);
  Index next = 0;
  Index wrong = 0;
  const auto sink = [&](const PairMatches& found) {
    wrong += found.first_pair != next ? 1 : 0;
    for (std::size_t i = 0; i + 1 < found.offsets.size(); ++i) {
      const ImagePair pair = pairs[next++];
      const auto own =
          found.matches.subspan(found.offsets[i], found.offsets[i + 1] - found.offsets[i]);
      const Index right = std::ranges::count(own, std::array{pair.a, pair.b}, &Match::rows);
      wrong += right != images[pair.a].rows || right != std::ssize(own) ? 1 : 0;
    }
  };
  EchoMatcher matcher;
  Timings timings;
  match_collection({std::bind_front(&EchoMatcher::hold, &matcher),
                    std::bind_front(&EchoMatcher::match, &matcher)},
                   {images, pairs}, plan, sink, timings);
  CHECK(next == pairs.size());
  CHECK(wrong == 0);
  CHECK(matcher.most_rows <= plan.held_rows);
  return matcher;
}

PairList random_pairs(int count) {
  std::mt19937 random(1);
  std::uniform_int_distribution<std::int32_t> image(0, 199);
  PairList pairs;
  for (int i = 0; i < count; ++i) pairs.add({image(random), image(random)});
  return pairs;
}

}  // namespace

TEST_CASE("a collection that fits is held once, and unpaired images are not read") {
  CHECK(run(PairList::all(200), {.held_rows = 2000, .window_pairs = 999}).holds == 1);
  PairList one;
  one.add({104, 100});
  CHECK(run(one, {.held_rows = 2000, .window_pairs = 999}).rows_read == 12 + 8);
  CHECK(run(PairList(), {.held_rows = 2000, .window_pairs = 999}).holds == 0);
}

TEST_CASE("pairs keep their order under any plan") {
  const CollectionPlan plan{.held_rows = GENERATE(24, 100, 1999),
                            .window_pairs = GENERATE(1, 77, 100'000)};
  for (const PairList& pairs :
       {PairList::all(40), PairList::across(7, 200), PairList::square(30), random_pairs(1500)}) {
    run(pairs, plan);
  }
}

TEST_CASE("in blocks, an image is read once for each block, not for each pair") {
  // Half of 500 rows makes nine blocks of the 2,000, and each image has about 200 partners.
  const CollectionPlan plan{.held_rows = 500, .window_pairs = 100'000};
  CHECK(run(PairList::all(200), plan).rows_read <= 12 * 2000);
  CHECK(run(random_pairs(20'000), plan).rows_read <= 12 * 2000);
}

TEST_CASE("a pair list counts its comparisons and its images") {
  const std::vector<Index> rows{2, 3, 5, 7};
  CHECK(PairList::all(3).comparisons(rows) == 6 + 10 + 15);
  CHECK(PairList::across(1, 4).comparisons(rows) == 2 * 15);
  CHECK(PairList::square(4).comparisons(rows) == 17 * 17);
  PairList listed;
  listed.add({3, 1});
  CHECK(listed.comparisons(rows) == 21);
  CHECK(listed.images() == std::vector<std::int32_t>{1, 3});
}

}  // namespace gpudist
