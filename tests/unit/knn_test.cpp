// knn's shortlists and trees against a naive search, on rows that are chosen to break their bounds.

#include <algorithm>

#include "gpudist/gpudist.hpp"
#include "support/catch.hpp"
#include "support/descriptors.hpp"

namespace gpudist::test {
namespace {

using Lists = std::vector<std::vector<Neighbour>>;

Array array_of(const NumberSet& set) {
  return {"", format_of(Recipe::euclidean, set).type, {set.rows(), set.columns}, set.bytes.data()};
}

std::string metric_name(Recipe recipe) {
  return recipe == Recipe::euclidean ? "sqeuclidean" : recipe == Recipe::hamming ? "bits" : "dot";
}

void require_lists(const gpudist::Neighbours& found, const Lists& expected) {
  const std::span rows = found.index.values<Index>();
  const std::span distances = found.distance.values<double>();
  for (Index query = 0; query < std::ssize(expected); ++query) {
    const bool has_offsets = found.offsets.rows() > 0;
    const auto start = [&](Index i) {
      return has_offsets ? found.offsets.values<Index>()[i] : i * found.index.columns();
    };
    std::vector<Neighbour> list;
    for (Index at = start(query); at < start(query + 1) && rows[at] >= 0; ++at)
      list.push_back({rows[at], distances[at]});
    if (list == expected[query]) continue;
    CAPTURE(query, found.timings.kernel);
    REQUIRE(list == expected[query]);
  }
  REQUIRE(found.index.shape == found.distance.shape);
}

std::vector<Path> searching_paths() {
  std::vector<Path> all = paths();
  std::erase_if(all, [](const Path& path) { return path.cuda.kernel == cuda::Kernel::popcount; });
  return all;
}

void require_naive(Recipe recipe, const NumberSet& query, const NumberSet& train, Index k,
                   Index memory_limit = kGiB) {
  const Lists expected = naive_lists(recipe, query, train, k);
  for (const Path& path : searching_paths()) {
    CAPTURE(seed(), path.name, recipe, query.element, query.rows(), train.rows(), train.columns, k,
            memory_limit);
    Context context = path.context(memory_limit);
    require_lists(solve(context, Knn{.query = array_of(query),
                                     .train = array_of(train),
                                     .k = k,
                                     .metric = metric_name(recipe)}),
                  expected);
  }
}

struct Size {
  Index queries, rows, columns, k;
};

void require_naive(Recipe recipe, Element element, Spread spread, Size size, std::mt19937& random,
                   Index memory_limit = kGiB) {
  CAPTURE(spread);
  const NumberSet all =
      random_numbers(element, size.queries + size.rows, size.columns, spread, random);
  require_naive(recipe, all.slice(0, size.queries), all.slice(size.queries, size.rows), size.k,
                memory_limit);
}

NumberSet normal_rows(Index rows, Index columns, double scale, std::mt19937& random) {
  std::vector<double> values(rows * columns);
  for (double& value : values) value = scale * std::normal_distribution<double>()(random);
  NumberSet set{Element::float32, columns};
  set.append(values);
  return set;
}

}  // namespace

TEST_CASE("knn is exact however the values are spread", "[knn]") {
  std::mt19937 random(seed());
  for (const Spread spread : kSpreads) {
    for (const Recipe recipe : {Recipe::euclidean, Recipe::hloc}) {
      require_naive(recipe, Element::float32, spread, {9, 1500, 41, 3}, random);
      require_naive(recipe, Element::float64, spread, {7, 1100, 36, 2}, random);
      require_naive(recipe, Element::float32, spread, {6, 900, 5, 70}, random, 256 * kKiB);
    }
    require_naive(Recipe::hamming, Element::uint8, spread, {8, 1200, 37, 11}, random);
  }
}

TEST_CASE("knn is exact at every width and k", "[knn]") {
  std::mt19937 random(seed());
  // These widths hold all of the queries' steps twice, once, and only in part.
  for (const Index columns : {1, 31, 33, 129, 640, 700, 1500})
    require_naive(Recipe::euclidean, Element::float32, Spread::plain, {7, 600, columns, 1}, random);
  for (const Index k : {2, 127, 128, 129, 600, 1300})
    require_naive(Recipe::euclidean, Element::float32, Spread::plain, {6, 1200, 9, k}, random);
  for (const Index bytes : {1, 3, 125, 1030})
    require_naive(Recipe::hamming, Element::uint8, Spread::plain, {7, 300, bytes, 5}, random);
}

TEST_CASE("knn is exact where rounding errs as far as its bound allows", "[knn][racecheck]") {
  // The first column fixes the step of the bytes at 1. The others lie just short of half a step
  // off the grid, all towards the query or all away from it.
  constexpr Index kColumns = 64;
  std::mt19937 random(seed());
  NumberSet query{Element::float32, kColumns};
  NumberSet train = query;
  std::vector<double> values(kColumns, 1);
  values[0] = 0;
  for (int i = 0; i < 6; ++i) query.append(values);
  for (Index row = 0; row < 1500; ++row) {
    const double error = random() % 2 == 0 ? 0.499 : -0.499;
    for (double& value : values) value = static_cast<double>(random() % 2) + error;
    for (double& value : values) value += error < 0 ? 1 : 0;
    values[0] = 127 / 1.1;
    train.append(values);
  }
  require_naive(Recipe::hloc, query, train, 3);
}

TEST_CASE("knn is exact with a huge row, zero rows, and queries of another scale", "[knn]") {
  constexpr Index kColumns = 48;
  std::mt19937 random(seed());
  for (const double scale : {1e-30, 1.0, 1e30}) {
    NumberSet train = normal_rows(700, kColumns, scale, random);
    NumberSet query = normal_rows(2, kColumns, scale, random);
    for (const double factor : {0.0, 1e7, 1e-7, 30.0, 0.0}) {
      train.append(normal_rows(1, kColumns, scale * factor, random).values());
      query.append(normal_rows(1, kColumns, scale * factor, random).values());
    }
    train.append(normal_rows(800, kColumns, scale, random).values());
    for (const Recipe recipe : {Recipe::euclidean, Recipe::hloc})
      require_naive(recipe, query, train, 3);
  }
}

TEST_CASE("knn is exact where candidates do not fit, and where bytes are too coarse",
          "[knn][large]") {
  std::mt19937 random(seed());
  const NumberSet few = normal_rows(3, 34, 1, random);
  NumberSet copies{Element::float32, 34};
  for (Index row = 0; row < 20'000; ++row) copies.append(few.slice(row % 7 / 5, 1).values());
  require_naive(Recipe::euclidean, normal_rows(7, 34, 1, random), copies, 4);
  require_naive(Recipe::euclidean, Element::float32, Spread::clustered, {1100, 1000, 33, 2},
                random);
  require_naive(Recipe::hamming, Element::uint8, Spread::plain, {6, 30'000, 1, 40}, random);
}

TEST_CASE("An index answers each search as solve does", "[knn][racecheck]") {
  std::mt19937 random(seed());
  const NumberSet train = normal_rows(1000, 40, 1, random);
  for (const Path& path : searching_paths()) {
    CAPTURE(seed(), path.name);
    Context context = path.context();
    NumberSet lent = train;
    const KnnIndex index(context, {.train = array_of(lent), .metric = "sqeuclidean"});
    std::ranges::fill(lent.bytes, 0);
    for (const Element element : {Element::float32, Element::float64, Element::float16}) {
      const NumberSet query = random_numbers(element, 1 + random() % 8, 40, Spread::plain, random);
      const Index k = element == Element::float32 ? 2 : 50;
      require_lists(index.knn(context, {.query = array_of(query), .k = k}),
                    naive_lists(Recipe::euclidean, query, train, k));
    }
    const NumberSet narrow = normal_rows(2, 39, 1, random);
    REQUIRE_THROWS_AS(index.knn(context, {.query = array_of(narrow)}), InputError);
    REQUIRE_THROWS_AS(index.knn(context, {.query = array_of(train), .metric = "dot"}), InputError);
    REQUIRE_THROWS_AS(KnnIndex(context, {.train = array_of(train), .metric = "seuclidean"}),
                      InputError);
  }
}

TEST_CASE("A tree is exact however the values are spread", "[knn][tree]") {
  std::mt19937 random(seed());
  for (const Spread spread : kSpreads) {
    const Index columns = spread == Spread::plain ? 5 : 1 + static_cast<Index>(random() % 3);
    const Index rows = spread == Spread::plain ? 64'000 : 19'000;
    const NumberSet all = random_numbers(random() % 2 == 0 ? Element::float32 : Element::float64,
                                         rows + 20, columns, spread, random);
    const NumberSet query = all.slice(rows - 5, 25);
    const NumberSet train = all.slice(0, rows);
    const Lists expected = naive_lists(Recipe::euclidean, query, train, 9);
    for (const Path& path : paths_without_gpu_kernels()) {
      CAPTURE(seed(), path.name, spread, columns);
      Context context = path.context();
      const KnnIndex index(context, {.train = array_of(train), .metric = "sqeuclidean"});
      const gpudist::Neighbours found = index.knn(context, {.query = array_of(query), .k = 9});
      require_lists(found, expected);
      if (path.gpu != nullptr) REQUIRE(found.timings.kernel == "k-d tree");
    }
  }
}

TEST_CASE("A radius gives every row that is at most so far", "[knn]") {
  std::mt19937 random(seed());
  for (const Recipe recipe : {Recipe::euclidean, Recipe::hloc, Recipe::hamming}) {
    const Element element = recipe == Recipe::hamming ? Element::uint8 : Element::float32;
    const NumberSet all = random_numbers(element, 720, 6, Spread::plain, random);
    const NumberSet query = all.slice(0, 20);
    const NumberSet train = all.slice(20, 700);
    for (const Index rank : {0, 32, 300}) {
      Lists expected = naive_lists(recipe, query, train, 700);
      const double radius = expected[0][rank].measure;
      for (std::vector<Neighbour>& list : expected)
        std::erase_if(list, [&](const Neighbour& entry) { return entry.measure > radius; });
      for (const Path& path : paths_without_gpu_kernels()) {
        CAPTURE(seed(), path.name, recipe, rank);
        Context context = path.context(rank == 32 ? 128 * kKiB : kGiB);
        require_lists(solve(context, Knn{.query = array_of(query),
                                         .train = array_of(train),
                                         .radius = radius,
                                         .metric = metric_name(recipe)}),
                      expected);
      }
    }
  }
}

}  // namespace gpudist::test
