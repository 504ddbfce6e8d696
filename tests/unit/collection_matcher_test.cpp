#include "neighbours/cpu/collection_matcher.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "gpudist/core/error.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "support/catch.hpp"
#include "support/descriptors.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

/// Hands `use` the matcher of this path.
template <class Use>
void with_matcher(const Path& path, const DescriptorFormat& format, const MatchRule& rule,
                  Use use) {
  Timings timings;
  if (path.gpu == nullptr) {
    use(cpu::CollectionMatcher(format, rule, path.cpu, timings));
  } else if constexpr (cuda::kBuilt) {
    use(cuda::CollectionMatcher(*path.gpu, format, rule, path.cuda, timings));
  }
}

struct Images {
  NumberSet rows;
  std::vector<Index> offsets{0};

  Images(Element element, const std::vector<Index>& sizes, Index columns, Spread spread,
         std::mt19937& random) {
    std::partial_sum(sizes.begin(), sizes.end(), std::back_inserter(offsets));
    rows = random_numbers(element, offsets.back(), columns, spread, random);
  }

  Index size(Index image) const { return offsets[image + 1] - offsets[image]; }
  NumberSet image(Index index) const { return rows.slice(offsets[index], size(index)); }
};

std::vector<ImagePair> every_pair(int images) {
  std::vector<ImagePair> pairs(Index{images} * images);
  for (int i = 0; i < images * images; ++i) pairs[i] = {i / images, i % images};
  return pairs;
}

using Matches = std::vector<std::vector<Neighbour>>;

template <class Matcher>
Matches match_all(Matcher& matcher, const Images& images, std::span<const ImagePair> pairs) {
  Matches all;
  const std::thread::id caller = std::this_thread::get_id();
  matcher.hold(images.offsets, view(images.rows));
  matcher.match(pairs, [&](const PairMatches& found) {
    REQUIRE(std::this_thread::get_id() == caller);
    REQUIRE(found.first_pair == std::ssize(all));
    REQUIRE(found.offsets.front() == 0);
    REQUIRE(found.offsets.back() == std::ssize(found.matches));
    bool is_in_order = true;
    for (Index pair = 0; pair + 1 < std::ssize(found.offsets); ++pair) {
      for (Index i = found.offsets[pair] + 1; i < found.offsets[pair + 1]; ++i) {
        is_in_order = is_in_order && found.matches[i - 1].rows[0] < found.matches[i].rows[0];
      }
      all.push_back(by_query(found, pair, images.size(pairs[found.first_pair + pair].a)));
    }
    REQUIRE(is_in_order);
  });
  return all;
}

/// Returns the number of matches between different images.
Index require_naive(const NaiveRule& rule, const Images& images,
                    const std::vector<ImagePair>& pairs, Index scratch_bytes = kGiB) {
  Matches expected;
  Index matches = 0;
  for (const auto& [a, b] : pairs) {
    expected.push_back(naive_matches(rule, images.image(a), images.image(b)));
    if (a != b) matches += images.size(a) - std::ranges::count(expected.back(), Neighbour{});
  }
  const DescriptorFormat format = format_of(rule.recipe, images.rows);
  for (Path path : scanning_paths()) {
    CAPTURE(seed(), path.name, rule.recipe, rule.mutual, name(format.type), format.columns);
    path.cpu.scratch_bytes = path.cuda.scratch_bytes = scratch_bytes;
    Matches found;
    with_matcher(path, format, rule_of(rule),
                 [&](auto&& matcher) { found = match_all(matcher, images, pairs); });
    REQUIRE(found.size() == expected.size());
    const auto pair = std::ranges::mismatch(found, expected).in1 - found.begin();
    if (pair == std::ssize(found)) continue;
    CAPTURE(pairs[pair].a, pairs[pair].b);
    REQUIRE(found[pair] == expected[pair]);
  }
  return matches;
}

}  // namespace

TEST_CASE("Every rule picks its matches in a collection with images of 0, 1 and 2 rows",
          "[descriptors]") {
  struct Case {
    Recipe recipe;
    Element element;
    double typical_distance;
  };
  std::mt19937 random(seed());
  for (const auto& [recipe, element, typical] : {Case{Recipe::hamming, Element::uint8, 150},
                                                 {Recipe::euclidean, Element::uint8, 300},
                                                 {Recipe::euclidean, Element::float32, 0.6},
                                                 {Recipe::hloc, Element::float16, 0.6},
                                                 {Recipe::hloc, Element::float32, 0.6},
                                                 {Recipe::colmap, Element::uint8, 0.7}}) {
    const Images images(element, {0, 1, 70, 2, 1, 0, 33, 45}, 48, Spread::unit, random);
    for (NaiveRule rule : {NaiveRule{recipe},
                           {.recipe = recipe, .threshold = typical / 10},
                           {.recipe = recipe, .ratio_percent = 80},
                           {.recipe = recipe, .max_distance = typical},
                           {recipe, typical / 50, 95, typical}}) {
      for (const bool mutual : {false, true}) {
        rule.mutual = mutual;
        REQUIRE(require_naive(rule, images, every_pair(8)) > 0);
      }
    }
  }
}

TEST_CASE("Collections of every type match rightly, however the values are spread",
          "[descriptors]") {
  std::mt19937 random(seed());
  for (const Element element : kElements) {
    for (const Spread spread : kSpreads) {
      CAPTURE(spread);
      const Images images(element, {65, 130, 31}, 1 + static_cast<Index>(random() % 140), spread,
                          random);
      const std::vector<ImagePair> pairs{{0, 1}, {2, 2}, {1, 2}};
      require_naive({.ratio_percent = 90, .mutual = true}, images, pairs);
      require_naive({.mutual = true}, images, pairs);
      require_naive({.recipe = Recipe::hloc, .mutual = true}, images, pairs);
    }
  }
}

TEST_CASE("Images around every tile edge match rightly", "[descriptors][racecheck]") {
  std::mt19937 random(seed());
  const std::vector<Index> sizes{20, 63, 64, 127, 129, 255, 256, 257, 511, 513, 1024, 1025, 1601};
  std::vector<ImagePair> pairs{{6, 9}};
  for (int image = 1; image < std::ssize(sizes); ++image) {
    pairs.insert(pairs.end(), {{0, image}, {image, 0}});
  }
  for (const auto& [recipe, element] : {std::pair{Recipe::hamming, Element::uint8},
                                        {Recipe::euclidean, Element::uint8},
                                        {Recipe::euclidean, Element::float32}}) {
    const Images images(element, sizes, recipe == Recipe::hamming ? 32 : 128, Spread::plain,
                        random);
    REQUIRE(require_naive({.recipe = recipe, .ratio_percent = 90, .mutual = true}, images, pairs) >
            0);
  }
}

TEST_CASE("Many small images go through in batches, in the order of their pairs", "[descriptors]") {
  std::mt19937 random(seed());
  const Images images(Element::uint8, std::vector<Index>(300, 20), 16, Spread::plain, random);
  std::vector<ImagePair> pairs(1000);
  for (auto& [a, b] : pairs) {
    a = static_cast<int>(random() % 300);
    b = static_cast<int>(random() % 300);
  }
  REQUIRE(require_naive({.ratio_percent = 80, .mutual = true}, images, pairs, 256 * kKiB) > 0);
}

TEST_CASE("A matcher can hold other images, and survives a sink that throws", "[descriptors]") {
  std::mt19937 random(seed());
  const NaiveRule rule{.ratio_percent = 80};
  const Images first(Element::float32, {90, 40, 30}, 8, Spread::shifted, random);
  const Images second(Element::float32, {30, 50}, 8, Spread::plain, random);
  const Images empty(Element::float32, {0, 0}, 8, Spread::plain, random);
  const std::vector<ImagePair> pair{{0, 1}};
  for (const Path& path : scanning_paths()) {
    CAPTURE(path.name);
    with_matcher(path, format_of(rule.recipe, first.rows), rule_of(rule), [&](auto&& matcher) {
      for (const Images* images : {&first, &empty, &second}) {
        REQUIRE(match_all(matcher, *images, pair) ==
                Matches{naive_matches(rule, images->image(0), images->image(1))});
        REQUIRE_THROWS_AS(
            matcher.match(pair, [](const PairMatches&) { throw SystemError("full"); }),
            SystemError);
      }
      REQUIRE(match_all(matcher, second, {}).empty());
      REQUIRE_THROWS_AS(match_all(matcher, second, every_pair(3)), InputError);
    });
  }
}

TEST_CASE("A matcher gives a rule that names no distance that of its descriptors") {
  std::mt19937 random(seed());
  const Images images(Element::uint8, {70, 45}, 48, Spread::unit, random);
  const std::vector<ImagePair> pair{{0, 1}};
  for (const Recipe recipe : {Recipe::hamming, Recipe::euclidean}) {
    const NaiveRule naive{.recipe = recipe, .ratio_percent = 90};
    const DescriptorFormat format = format_of(recipe, images.rows);
    for (const Path& path : scanning_paths()) {
      with_matcher(path, format, {.ratio = UnitDecimal::parse("0.9")}, [&](auto&& matcher) {
        REQUIRE(match_all(matcher, images, pair) ==
                Matches{naive_matches(naive, images.image(0), images.image(1))});
      });
    }
  }
}

}  // namespace gpudist::test
