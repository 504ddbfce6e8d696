#include "neighbours/cpu/distances.hpp"

#include <algorithm>
#include <random>

#include "metrics/builtin.hpp"
#include "metrics/expression.hpp"
#include "metrics/preparation.hpp"
#include "reference/metric_formulas.hpp"
#include "runtime/cpu_targets.hpp"
#include "runtime/driver.hpp"
#include "support/catch.hpp"
#include "support/distance_blocks.hpp"

namespace gpudist::test {
namespace {

/// Random rows that every metric takes, and their plan. The first rows are also the queries.
struct Sample {
  static constexpr Index kRows = 161;  // past a tile, and more than a covariance needs
  Index queries = 0;
  std::vector<float> values;
  std::vector<double> weights;
  metrics::Plan plan;
  std::vector<std::uint8_t> bytes;

  Sample(const std::string& metric, Index columns, bool weighted, std::mt19937& random)
      : queries(1 + static_cast<Index>(random() % 9)), values(kRows * columns) {
    const bool are_bytes = metric == "bits" || metric == "tanimoto";
    for (float& value : values) {
      const auto drawn = static_cast<float>(1 + random() % 255);
      value = random() % 4 == 0 && columns > 2 ? 0 : drawn / (are_bytes ? 1.0F : 170.0F);
    }
    for (Index i = 0; weighted && i < columns; ++i) {
      weights.push_back(static_cast<double>((i + 1) % 7) / 3);
    }
    plan = metrics::compile(metric, {ScalarType::float32, columns, weights});
    const RowSource stored =
        rows_in_memory({reinterpret_cast<const std::uint8_t*>(values.data()), kRows, 4 * columns});
    metrics::add_statistics(plan, std::array{stored}, kGiB);
    bytes.resize(kRows * plan.row_bytes());
    metrics::prepared(plan, stored, "rows").read(0, kRows, bytes.data());
  }

  PreparedRows rows() const { return {bytes.data(), kRows, plan.row_bytes()}; }

  /// By the naive formula if there is one, and else by the host routine.
  std::vector<double> expected(std::string_view name) const {
    const Index columns = plan.stored_columns;
    const auto row = [&](Index i) {
      return NaiveRow(values.begin() + i * columns, values.begin() + (i + 1) * columns);
    };
    const NaiveRow w =
        weights.empty() ? NaiveRow(columns, 1) : NaiveRow(weights.begin(), weights.end());
    std::vector<double> matrix;
    for (Index i = 0; i < queries; ++i) {
      for (Index j = 0; j < kRows; ++j) {
        const auto naive = naive_distance(name, row(i), row(j), w);
        matrix.push_back(naive ? static_cast<double>(*naive)
                               : direct_distance(plan, rows().row(i), rows().row(j)));
      }
    }
    return matrix;
  }
};

bool is_close(double got, double expected, double error) {
  return got == expected || std::abs(got - expected) <= error * std::max(1.0, std::abs(expected));
}

template <class T>
void check_pairwise(const Path& path, const Sample& sample, const std::vector<double>& expected) {
  constexpr bool kSingle = sizeof(T) == 4;
  std::vector<T> got(expected.size());
  const DistanceTile out{got.data(), kSingle ? ScalarType::float32 : ScalarType::float64,
                         Sample::kRows};
  const PreparedRows queries = sample.rows().slice(0, sample.queries);
  solve_on(path, PairwiseBlock{sample.plan, queries, sample.rows(), out});
  CHECK(std::ranges::equal(
      got, expected, [](double a, double b) { return is_close(a, b, kSingle ? 1e-5 : 1e-12); }));
}

void check_knn(const Path& path, const Sample& sample, const std::vector<double>& expected,
               Index k) {
  std::vector<Neighbour> got(sample.queries * k);
  const PreparedRows rows = sample.rows();
  for (const auto& [first, count] : {std::pair<Index, Index>{0, 30}, {30, Sample::kRows - 30}}) {
    const KnnBlock problem{sample.plan,
                           rows.slice(0, sample.queries),
                           rows.slice(first, count),
                           first,
                           {got.data(), sample.queries, k}};
    solve_on(path, problem);
  }
  for (Index i = 0; i < sample.queries; ++i) {
    const std::span row(&expected[i * Sample::kRows], Sample::kRows);
    std::vector<double> sorted(row.begin(), row.end());
    std::ranges::sort(sorted);
    const std::span list(&got[i * k], k);
    CHECK(
        std::ranges::equal(list, std::span(sorted).first(k), [&](Neighbour found, double distance) {
          return found.index >= 0 && is_close(found.distance, distance, 1e-12) &&
                 is_close(row[found.index], distance, 1e-12);
        }));
    CHECK(std::ranges::adjacent_find(list, std::not_fn(is_nearer)) == list.end());
  }
}

void check_everywhere(const std::string& metric, std::string_view name, Index columns,
                      bool weighted, std::mt19937& random) {
  const Sample sample(metric, columns, weighted, random);
  const std::vector<double> expected = sample.expected(name);
  const auto k = 1 + static_cast<Index>(random() % Sample::kRows);
  for (const Path& path : paths()) {
    if (path.cuda.kernel) continue;  // only some searches have a choice of GPU kernels
    INFO(metric << " on " << path.name << ", " << columns << " columns, seed " << seed());
    check_pairwise<float>(path, sample, expected);
    check_pairwise<double>(path, sample, expected);
    check_knn(path, sample, expected, k);
  }
}

}  // namespace

TEST_CASE("every built-in metric gives its distances and neighbours on every path", "[large]") {
  std::mt19937 random(seed());
  for (const metrics::Builtin& metric : metrics::builtins()) {
    const std::string text = std::string(metric.name) + (metric.has_parameter ? "(3)" : "");
    const bool has_formula = naive_distance(metric.name, {1}, {1}, {1}).has_value();
    const auto columns = [&](Index usual) { return metric.columns != 0 ? metric.columns : usual; };
    check_everywhere(text, metric.name, columns(131), false, random);
    check_everywhere(text, metric.name, columns(20 + static_cast<Index>(random() % 20)),
                     has_formula, random);
  }
}

TEST_CASE("every operator agrees with the host routine on every path") {
  std::mt19937 random(seed());
  for (const char* metric :
       {"sum(exp(-abs(x-y)*900) + exp(x*w))", "largest(log(w*x*y))[3:] + sum(min(x,y)^2.5)",
        "sum(y < 1 ? x : w) + largest(x) + sum(y - x*w + x*x^3)",
        "sum(x <= y ? sin(x) : cos(w*y)^5) / asin(0.5) + cosine[2:9]"}) {
    check_everywhere(metric, "", 20, true, random);
  }
}

TEST_CASE("division is exact where it can be, and right at zeros, infinities and subnormals") {
  std::mt19937 random(seed());
  for (const char* metric :
       {"sum(x*4/x == 4) + sum(y/y == 1)", "sum(min((x+1)/(y-y), 7)) + sum(1/(1/(x-x)))",
        "sum((x+1)*1e-310/((y+1)*1e-310)) + sum((x+1)*5e307/((y+1)*5e307))",
        "sum(min(max((x+1)/((0-y)*0/(y+1)), -3), 5))"}) {
    check_everywhere(metric, "", 20, false, random);
  }
}

TEST_CASE("parts of a term that depend on one side only are right in every block") {
  std::mt19937 random(seed());
  for (const Index columns : {3, 11, 33, 165}) {
    check_everywhere(
        "sum((sqrt(w)+1)*(y+2)^2 * ((x+1)*(x+w) + (y+2)) / (x+1)) + sum(w*abs(x-y)^1.5) + "
        "largest(y*w + 1) * sum(sqrt(x+1)) / (sum(w) + 1)",
        "", columns, true, random);
  }
}

TEST_CASE("a kernel with no build for an instruction set takes the next best") {
  const std::array<int (*)(), 4> builds{nullptr, [] { return 512; }, [] { return 256; },
                                        [] { return 0; }};
  CHECK(cpu::pick(cpu::InstructionSet::avx512_vpopcntdq, builds)() == 512);
  CHECK(cpu::pick(cpu::InstructionSet::avx2, builds)() == 256);
}

TEST_CASE("typed arithmetic reaches the plan of the built-in metric") {
  const std::vector<double> weights{1, 2, 3};
  const metrics::RowLayout layout{ScalarType::float32, 3, weights};
  for (const auto& [name, typed] : {std::pair{"euclidean", "sum((y-x)*(y-x)*w)^0.5"},
                                    {"euclidean", "minkowski(2)"},
                                    {"cityblock", "sum(abs(y-x)*w)"},
                                    {"dot", "-sum(y*w*x)"}}) {
    INFO(typed);
    const metrics::Plan builtin = metrics::compile(name, layout);
    const metrics::Plan expression = metrics::compile(typed, layout);
    CHECK(expression.reductions == builtin.reductions);
    CHECK(expression.result == builtin.result);
    CHECK(expression.plain);
    CHECK(expression.suits_float32);
  }
  CHECK_FALSE(metrics::compile("sum(w*x^2 - w*y^2)", layout).suits_float32);
  CHECK_FALSE(metrics::compile("-euclidean", layout).plain);
}

}  // namespace gpudist::test
