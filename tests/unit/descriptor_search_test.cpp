#include <algorithm>

#include "gpudist/core/error.hpp"
#include "neighbours/cpu/descriptors.hpp"
#include "support/catch.hpp"
#include "support/descriptors.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

std::vector<TwoMeasured> solve_on(const Path& path, const DescriptorSearch& search) {
  std::vector<TwoMeasured> found(search.query.rows, {{7, 7}, {7, 7}});
  if (path.gpu == nullptr) {
    cpu::solve(search, found, path.cpu);
  } else if constexpr (cuda::kBuilt) {
    cuda::solve(*path.gpu, search, found, path.cuda);
  }
  return found;
}

Neighbour neighbour(const TwoMeasured& found, int rank) {
  return {found.index[rank], found.index[rank] < 0 ? 0 : found.distance[rank]};
}

void require_on_all_paths(Recipe recipe, const NumberSet& query, const NumberSet& train,
                          const std::vector<Neighbours>& expected) {
  const DescriptorFormat format = format_of(recipe, query);
  for (const Path& path : scanning_paths()) {
    CAPTURE(seed(), path.name, format.metric, name(format.type), query.rows(), train.rows(),
            format.columns);
    const std::vector<TwoMeasured> found = solve_on(path, {format, view(query), view(train)});
    REQUIRE(found.size() == expected.size());
    for (std::size_t row = 0; row < expected.size(); ++row) {
      const Neighbours answer{neighbour(found[row], 0), neighbour(found[row], 1)};
      if (answer == expected[row]) continue;
      CAPTURE(row);
      REQUIRE(answer == expected[row]);
    }
  }
}

void require_naive(Recipe recipe, const NumberSet& query, const NumberSet& train) {
  require_on_all_paths(recipe, query, train, naive_neighbours(recipe, query, train));
}

struct Shape {
  Index queries, rows, columns;
};

void require_naive(Recipe recipe, Element element, Spread spread, Shape shape,
                   std::mt19937& random) {
  CAPTURE(spread);
  const NumberSet all =
      random_numbers(element, shape.queries + shape.rows, shape.columns, spread, random);
  require_naive(recipe, all.slice(0, shape.queries), all.slice(shape.queries, shape.rows));
}

/// With any metric, type and spread.
void require_naive(Shape shape, std::mt19937& random) {
  const Recipe recipe = random() % 3 == 0 ? Recipe::hloc : Recipe::euclidean;
  const Element element = kElements.at(random() % kElements.size());
  require_naive(recipe, element, kSpreads.at(random() % kSpreads.size()), shape, random);
}

NumberSet filled(Element element, Index rows, Index columns, double value) {
  NumberSet set{element, columns};
  set.append(std::vector<double>(rows * columns, value));
  return set;
}

}  // namespace

TEST_CASE("L2 and dot neighbours are right for row counts around every tile edge",
          "[descriptors]") {
  std::mt19937 random(seed());
  for (const Index edge : {1, 4, 6, 16, 32, 64, 128, 192, 256, 512, 768, 1024, 1536}) {
    for (const Index size : {edge - 1, edge, edge + 1}) {
      for (const Index columns : {24, 128}) {
        require_naive({5 + static_cast<Index>(random() % 20), size, columns}, random);
        require_naive({size, 17 + static_cast<Index>(random() % 20), columns}, random);
      }
    }
  }
}

TEST_CASE("L2 and dot neighbours are right in every dimension", "[descriptors]") {
  std::mt19937 random(seed());
  for (Index columns = 1; columns <= 300; ++columns) require_naive({13, 70, columns}, random);
  for (const Index columns : {511, 512, 513, 960, 2049, 4096}) {
    for (const Element element : kElements) {
      require_naive(Recipe::euclidean, element, Spread::plain, {7, 35, columns}, random);
    }
  }
}

TEST_CASE("L2 and dot neighbours are right for every type, however the values are spread",
          "[descriptors]") {
  std::mt19937 random(seed());
  for (const Recipe recipe : {Recipe::euclidean, Recipe::hloc}) {
    for (const Element element : kElements) {
      for (const Spread spread : kSpreads) {
        require_naive(recipe, element, spread, {40, 700, 3}, random);
        require_naive(recipe, element, spread, {30, 300, 128}, random);
      }
    }
  }
}

TEST_CASE("L2 neighbours are right among more rows than one split holds", "[descriptors][large]") {
  std::mt19937 random(seed());
  for (const Element element : {Element::uint8, Element::float32}) {
    for (const Spread spread : {Spread::plain, Spread::duplicated}) {
      require_naive(Recipe::euclidean, element, spread, {20, 70'001, 8}, random);
    }
  }
}

TEST_CASE("Queries need not resemble the training rows", "[descriptors][racecheck]") {
  std::mt19937 random(seed());
  for (const Element element : {Element::float16, Element::float32, Element::float64}) {
    for (const Spread of_queries : kSpreads) {
      for (const Spread of_rows : kSpreads) {
        CAPTURE(of_queries, of_rows);
        const NumberSet query = random_numbers(element, 20, 16, of_queries, random);
        const NumberSet train = random_numbers(element, 90, 16, of_rows, random);
        require_naive(Recipe::euclidean, query, train);
        require_naive(Recipe::hloc, query, train);
      }
    }
  }
}

TEST_CASE("Sums over long rows of bytes do not overflow", "[descriptors]") {
  for (const Element element : {Element::uint8, Element::int8}) {
    for (const Index columns : {32'768, 70'000}) {
      NumberSet set = filled(element, 14, columns, -1000);
      set.append(std::vector<double>(3 * columns, 1000));
      require_naive(Recipe::euclidean, set.slice(12, 4), set);
      require_naive(Recipe::hloc, set.slice(12, 4), set);
    }
  }
}

TEST_CASE("The last row is searched, padding never wins, and ties go to the lowest index",
          "[descriptors][racecheck]") {
  for (const Element element : kElements) {
    for (const Index rows : {3, 33, 65, 129, 257, 901}) {
      const NumberSet query = filled(element, 5, 4, 0);
      NumberSet train = filled(element, rows - 1, 4, 100);
      require_on_all_paths(Recipe::euclidean, query, train, {5, {{{0, 40'000}, {1, 40'000}}}});
      train.append({1, 2, 3, 4});
      require_on_all_paths(Recipe::euclidean, query, train, {5, {{{rows - 1, 30}, {0, 40'000}}}});
    }
  }
}

TEST_CASE("Large values do not cancel, and a row is at exactly 0 from itself", "[descriptors]") {
  NumberSet train = filled(Element::float32, 40, 1, 0);
  train.append({512'804, 512'805});
  require_on_all_paths(Recipe::euclidean, filled(Element::float32, 5, 1, 512'695), train,
                       {5, {{{40, 109 * 109}, {41, 110 * 110}}}});

  std::mt19937 random(seed());
  const NumberSet set = random_numbers(Element::float32, 200, 16, Spread::shifted, random);
  for (const Path& path : scanning_paths()) {
    const auto found = solve_on(path, {format_of(Recipe::euclidean, set), view(set), view(set)});
    REQUIRE(
        std::ranges::all_of(found, [](const TwoMeasured& one) { return one.distance[0] == 0; }));
  }
}

TEST_CASE("L2 matches keep their bits whatever the passes and blocks", "[descriptors][large]") {
  std::mt19937 random(seed());
  const NaiveRule rule{.ratio_percent = 80, .mutual = true};
  for (const Element element : kElements) {
    const NumberSet all = random_numbers(element, 450, 20, Spread::plain, random);
    const NumberSet query = all.slice(0, 150);
    const NumberSet train = all.slice(150, 300);
    const std::vector<Neighbour> expected = naive_matches(rule, query, train);
    for (const Path& path : scanning_paths()) {
      for (const Index memory_limit : {32 * kKiB, 256 * kKiB, kGiB}) {
        CAPTURE(seed(), path.name, element, memory_limit);
        std::vector<Neighbour> found;
        match_on<TwoMeasured>(
            path, memory_limit, {format_of(rule.recipe, all), view(query), view(train)},
            rule_of(rule), [&](const MatchedPass<TwoMeasured>& pass) {
              for (std::size_t i = 0; i < pass.match.size(); ++i) {
                found.push_back(pass.match[i] < 0 ? Neighbour{} : neighbour(pass.nearest[i], 0));
              }
            });
        REQUIRE(found == expected);
      }
    }
  }
}

TEST_CASE("A malformed L2 search is refused", "[descriptors]") {
  const NumberSet set = filled(Element::float32, 2, 4, 1);
  for (const Path& path : scanning_paths()) {
    for (const DescriptorFormat& format : {DescriptorFormat{Metric::l2, ScalarType::float32, 5},
                                           {Metric::l2, ScalarType::int32, 4},
                                           {Metric::hamming, ScalarType::float32, 4}}) {
      REQUIRE_THROWS_AS(solve_on(path, {format, view(set), view(set)}), InputError);
    }
  }
}

}  // namespace gpudist::test
