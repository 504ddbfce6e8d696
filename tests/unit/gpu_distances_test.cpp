// The CUDA back end of pairwise and knn against direct_distance(), at the edges of its tiles,
// chunks and lists. Other tests hold direct_distance() to the metrics' definitions.

#if GPUDIST_HAS_CUDA

#include <algorithm>
#include <cstring>
#include <random>

#include "metrics/expression.hpp"
#include "metrics/preparation.hpp"
#include "support/catch.hpp"
#include "support/distance_blocks.hpp"

namespace gpudist::test {
namespace {

enum class Values {
  normal,
  few,      ///< 0, 1 or 2, so that distances tie
  sorted,   ///< on a line, in order, so that neighbours share a split
  awkward,  ///< far from the origin, with rows of zeros and rows of huge values
};

double draw(Values kind, Index row, std::mt19937& random) {
  const double normal = std::normal_distribution<double>()(random);
  if (kind == Values::few) return static_cast<double>(random() % 3);
  if (kind == Values::sorted) return 0.01 * (static_cast<double>(row) + normal);
  if (kind == Values::normal) return normal;
  return row % 7 == 0 ? 0 : row % 501 == 2 ? 1e25 * normal : 1000 + normal;
}

struct Case {
  std::string metric;
  Index columns = 0;
  bool weighted = false;
  ScalarType type = ScalarType::float32;

  metrics::Plan plan() const {
    std::vector<double> weights(weighted ? columns : 0);
    for (std::size_t i = 0; i < weights.size(); ++i)
      weights[i] = static_cast<double>((i + 1) % 5) * 0.3;
    return metrics::compile(metric, {type, columns, weights});
  }
};

std::vector<std::uint8_t> prepared_rows(const metrics::Plan& plan, Index rows, Values kind,
                                        std::mt19937& random) {
  const auto read = [&](Index first, Index count, std::uint8_t* to) {
    const auto put = [&](auto value) {
      std::memcpy(to, &value, sizeof(value));
      to += sizeof(value);
    };
    for (Index i = 0; i < count * plan.stored_columns; ++i) {
      const double value = draw(kind, first + i / plan.stored_columns, random);
      if (plan.stored_type == ScalarType::float64) put(value);
      if (plan.stored_type == ScalarType::float32) put(static_cast<float>(value));
      if (plan.stored_type == ScalarType::uint8)
        put(static_cast<std::uint8_t>(kind == Values::few ? random() % 2 : random()));
    }
  };
  const RowSource stored{
      .rows = rows, .row_bytes = plan.stored_columns * bytes_of(plan.stored_type), .read = read};
  std::vector<std::uint8_t> bytes(rows * plan.row_bytes());
  metrics::prepared(plan, stored, "rows").read(0, rows, bytes.data());
  return bytes;
}

PreparedRows view(const metrics::Plan& plan, const std::vector<std::uint8_t>& bytes) {
  return {bytes.data(), std::ssize(bytes) / plan.row_bytes(), plan.row_bytes()};
}

bool is_close(double found, double expected, double error) {
  return found == expected || (std::isnan(found) && std::isnan(expected)) ||
         std::abs(found - expected) <= error * std::max(1.0, std::abs(expected));
}

template <class T>
void require_matrix(const Case& given, Values kind, Index queries, Index rows, Index scratch) {
  constexpr T kUntouched = -77;
  CAPTURE(seed(), given.metric, given.columns, given.weighted, kind, sizeof(T), queries, rows,
          scratch);
  std::mt19937 random(seed());
  const metrics::Plan plan = given.plan();
  const auto query = prepared_rows(plan, queries, kind, random);
  const auto train = prepared_rows(plan, rows, kind, random);
  const Index stride = rows + 2;
  std::vector<T> found(queries * stride, kUntouched);
  std::vector<T> whole = found;
  PairwiseBlock problem{
      plan,
      view(plan, query),
      view(plan, train),
      {found.data(), sizeof(T) == 4 ? ScalarType::float32 : ScalarType::float64, stride}};
  solve_on({.cuda = {.scratch_bytes = scratch}, .gpu = gpu()}, problem);
  problem.out.data = whole.data();
  solve_on({.gpu = gpu()}, problem);
  REQUIRE(std::memcmp(found.data(), whole.data(), found.size() * sizeof(T)) == 0);
  for (Index i = 0; i < queries * stride; ++i) {
    const double expected =
        i % stride >= rows
            ? kUntouched
            : direct_distance(plan, problem.query.row(i / stride), problem.train.row(i % stride));
    if (is_close(found[i], expected, sizeof(T) == 4 ? 1e-5 : 1e-12)) continue;
    CAPTURE(i / stride, i % stride);
    REQUIRE(found[i] == expected);
  }
}

/// The training rows come in two blocks. With an `error` of 0, the lists must be the true ones.
void require_lists(const Case& given, Values kind, Index queries, Index rows, double error) {
  constexpr Index kLongestList = 700;
  CAPTURE(seed(), given.metric, given.columns, given.weighted, kind, queries, rows);
  std::mt19937 random(seed());
  const metrics::Plan plan = given.plan();
  const auto query_bytes = prepared_rows(plan, queries, kind, random);
  const auto train_bytes = prepared_rows(plan, rows, kind, random);
  const PreparedRows query = view(plan, query_bytes);
  const PreparedRows train = view(plan, train_bytes);
  std::vector<std::vector<Neighbour>> sorted(queries);
  for (Index i = 0; i < queries; ++i) {
    for (Index j = 0; j < rows; ++j)
      sorted[i].push_back({direct_distance(plan, query.row(i), train.row(j)), j});
    Neighbour* all = sorted[i].data();
    std::partial_sort(all, all + std::min(rows, kLongestList), all + rows, is_nearer);
  }
  const auto require = [&](Index k, const cuda::Options& options) {
    std::vector<Neighbour> found(queries * k);
    const Index cut = rows - rows / 5;
    const Path path{.cuda = options, .gpu = gpu()};
    const MatrixView<Neighbour> lists{found.data(), queries, k};
    const Timings timings = solve_on(path, {plan, query, train.slice(0, cut), 0, lists});
    if (cut < rows) solve_on(path, {plan, query, train.slice(cut, rows - cut), cut, lists});
    for (Index i = 0; i < queries; ++i) {
      const Neighbour* list = &found[i * k];
      const auto expected = [&](Index rank) { return rank < rows ? sorted[i][rank] : Neighbour{}; };
      Index rank = 0;
      while (rank < k && list[rank].index == expected(rank).index &&
             is_close(list[rank].distance, expected(rank).distance, error)) {
        ++rank;
      }
      CAPTURE(timings.kernel, options.scratch_bytes, i);
      REQUIRE(rank == k);
    }
  };
  for (const Index k : {Index{1}, Index{10}, kLongestList}) require(k, {});
  require(33, {.kernel = cuda::Kernel::mma75, .scratch_bytes = 64 * kKiB});
}

}  // namespace

TEST_CASE("the GPU's tiles and lists are right at their smallest", "[distances][racecheck]") {
  if (gpu() == nullptr) return;
  // Enough columns for each stage of shared memory to be filled twice.
  require_matrix<float>({"cityblock", 70, true}, Values::normal, 5, 130, kGiB);
  require_matrix<double>({"braycurtis", 40}, Values::normal, 5, 70, kGiB);
  require_lists({"cityblock", 40}, Values::few, 2, 900, 1e-12);
  require_lists({"euclidean", 19}, Values::few, 2, 900, 0);
}

TEST_CASE("the GPU's precompiled tiles give every distance", "[distances]") {
  if (gpu() == nullptr) return;
  for (const char* metric : {"euclidean", "sqeuclidean", "cityblock", "cosine", "dot"}) {
    for (const bool weighted : {false, true}) {
      require_matrix<float>({metric, 19, weighted}, Values::normal, 131, 259, 1);
      require_matrix<double>({metric, 9, weighted, ScalarType::float64}, Values::normal, 130, 67,
                             1);
      require_matrix<float>({metric, 1, weighted, ScalarType::float64}, Values::few, 1, 3, kGiB);
    }
  }
  for (const Index columns : {128, 129, 256, 257, 520}) {
    require_matrix<float>({"cityblock", columns}, Values::normal, 5, 130, kGiB);
  }
}

TEST_CASE("the GPU's tensor cores and counts of bits give every distance",
          "[distances][products]") {
  if (gpu() == nullptr) return;
  for (const char* metric : {"euclidean", "sqeuclidean", "cosine"}) {
    for (const Values kind : {Values::normal, Values::sorted})
      require_matrix<float>({metric, 37}, kind, 131, 70, 1);
  }
  require_matrix<float>({"euclidean", 32, false, ScalarType::float64}, Values::awkward, 1600, 9,
                        kGiB);
  require_matrix<float>({"dot", 65}, Values::normal, 33, 129, 1);
  require_matrix<float>({"jaccard", 300}, Values::few, 65, 130, 1);
  require_matrix<double>({"bits", 33, false, ScalarType::uint8}, Values::normal, 3, 65, 1);
}

TEST_CASE("the GPU's generated tiles give every distance", "[distances]") {
  if (gpu() == nullptr) return;
  require_matrix<float>({"chebyshev", 21, true}, Values::normal, 131, 259, 1);
  require_matrix<float>({"braycurtis", 300}, Values::normal, 131, 70, 1);
  require_matrix<float>({"yule", 17, true}, Values::few, 70, 70, 1);
  require_matrix<double>({"2*correlation[0:9] + 0.5*euclidean[9:12]", 12}, Values::few, 70, 70, 1);
  require_matrix<double>({"minkowski(3) + minkowski(1.5) + sum(exp(min(x, y)))", 5}, Values::normal,
                         70, 70, 1);
  require_matrix<float>({"largest(sqrt(x-y))", 2}, Values::normal, 9, 9, 1);
}

TEST_CASE("the GPU's shortlists give the exact neighbours", "[distances]") {
  if (gpu() == nullptr) return;
  for (const Values kind : {Values::normal, Values::few, Values::sorted, Values::awkward}) {
    require_lists({"euclidean", 19}, kind, 3, 1400, 0);
    require_lists({"euclidean / 3", 4, true, ScalarType::float64}, kind, 3, 1400, 0);
    require_lists({"cosine", 5}, kind, 3, 1400, 0);
    require_lists({"dot", 7, true}, kind, 3, 1400, 0);
    require_lists({"bits", 5, false, ScalarType::uint8}, kind, 3, 1400, 0);
  }
  require_lists({"correlation", 300, true}, Values::normal, 130, 140, 0);
  require_lists({"dot", 3}, Values::normal, 1, 1, 0);
}

TEST_CASE("the GPU's shortlists are exact over many splits", "[distances][large]") {
  if (gpu() == nullptr) return;
  for (const Values kind : {Values::normal, Values::few, Values::sorted, Values::awkward}) {
    require_lists({"euclidean", 6, true}, kind, 2, 100000, 0);
    require_lists({"cosine", 3}, kind, 2, 100000, 0);
    require_lists({"bits", 4, false, ScalarType::uint8}, kind, 2, 100000, 0);
  }
  require_lists({"euclidean", 128}, Values::normal, 500, 600, 0);
}

TEST_CASE("the GPU's tiles give the neighbours under other metrics", "[distances]") {
  if (gpu() == nullptr) return;
  for (const Values kind : {Values::normal, Values::few}) {
    require_lists({"cityblock", 11}, kind, 131, 300, 1e-12);
    require_lists({"largest(sqrt(x-y))", 3}, kind, 3, 1400, 1e-12);
  }
  require_lists({"cityblock", 2}, Values::sorted, 3, 9000, 1e-12);
}

}  // namespace gpudist::test

#endif
