#include "gpudist/cpu/overlap.hpp"

#include <cmath>

#include "gpudist/core/error.hpp"
#include "gpudist/cuda/overlap.hpp"
#include "support/catch.hpp"
#include "support/cloud_views.hpp"
#include "support/device_copy.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

constexpr std::array kFormulas{Formula::plain, Formula::fusion2d, Formula::fusion3d,
                               Formula::gauss};
constexpr std::array kPrecisions{Precision::float64, Precision::float32};
constexpr double kWidth = 2.5;

double tolerance(Precision precision) { return precision == Precision::float64 ? 1e-12 : 1e-5; }

template <class Job, class... Results>
void solve_on(const Path& path, const Job& job, Results&... results) {
  if (path.gpu == nullptr) {
    cpu::solve(job, results..., path.cpu);
  } else if constexpr (cuda::kBuilt) {
    cuda::solve(*path.gpu, job, results..., path.cuda);
  }
}

struct Result {
  std::vector<double> cost;
  std::vector<double> gradient;
};

Result solve(const Path& path, const PosedOverlap& job, bool gradient = false) {
  Result result{std::vector(std::max<std::size_t>(job.poses.size(), 1), -1.0)};
  if (gradient)
    result.gradient.resize(result.cost.size() * gradient_columns(job.a.dimensions), NAN);
  solve_on(path, job, result.cost, result.gradient);
  return result;
}

void require_close(double got, long double expected, long double allowed) {
  CAPTURE(got, expected, got - expected, allowed);
  REQUIRE(std::abs(got - expected) <= allowed);
}

void require_naive_cost(const Cloud& a, const Cloud& b, Formula formula,
                        const Motion& motion = {}) {
  const long double expected = naive_cost(a, b, name_of(formula), motion, kWidth);
  const std::array poses{pose_of(motion)};
  for (const Path& path : paths_without_gpu_kernels()) {
    for (const Precision precision : kPrecisions) {
      for (const bool dense : {false, true}) {
        CAPTURE(seed(), path.name, precision, dense, name_of(formula), a.size(), b.size(),
                a.dimensions, a.variance_columns, b.variance_columns);
        const OverlapSettings settings{formula, kWidth, {}, precision, dense};
        require_close(solve(path, {view(a), view(b), poses, settings}).cost[0], expected,
                      tolerance(precision) * expected);
      }
    }
  }
}

/// Central differences of the naive cost, with Richardson's correction.
std::vector<long double> naive_gradient(const Cloud& a, const Cloud& b, Formula formula,
                                        const Motion& motion) {
  const int turns = a.dimensions == 2 ? 1 : 3;
  std::vector<long double> gradient;
  for (int column = 0; column < turns + a.dimensions; ++column) {
    const auto cost_at = [&](long double step) {
      Motion nudged = column < turns ? motion.turned(turns == 1 ? 2 : column, step) : motion;
      if (column >= turns) nudged.shift[column - turns] += step;
      return naive_cost(a, b, name_of(formula), nudged, kWidth);
    };
    constexpr long double kStep = 2e-5L;
    gradient.push_back(
        (8 * (cost_at(kStep) - cost_at(-kStep)) - cost_at(2 * kStep) + cost_at(-2 * kStep)) /
        (12 * kStep));
  }
  return gradient;
}

void shift(Cloud& cloud, double by) {
  for (double& coordinate : cloud.points) coordinate += by;
}

void scale(Cloud& cloud, double by) {
  for (double& coordinate : cloud.points) coordinate *= by;
  for (double& variance : cloud.variances) variance *= by * by;
}

std::array<int, 3> variance_shapes(int dimensions) {
  return {1, dimensions, dimensions * dimensions};
}

}  // namespace

TEST_CASE("Every formula is right for every kind of uncertainty, posed or not", "[overlap]") {
  std::mt19937 random(seed());
  for (const int dimensions : {2, 3}) {
    for (const int of_a : variance_shapes(dimensions)) {
      for (const int of_b : variance_shapes(dimensions)) {
        const double field = random() % 2 == 0 ? 15 : 90;
        const Cloud a = random_cloud(70 + random() % 80, dimensions, of_a, field, random);
        const Cloud b = random_cloud(70 + random() % 80, dimensions, of_b, field, random);
        for (const Formula formula : kFormulas) {
          require_naive_cost(a, b, formula);
          require_naive_cost(a, b, formula, random_motion(dimensions, 5, random));
        }
      }
    }
  }
}

TEST_CASE("Costs are right for sizes around every tile edge, and 0 for an empty set", "[overlap]") {
  std::mt19937 random(seed());
  for (const Index size : {0, 1, 2, 15, 17, 31, 32, 33, 255, 257, 1023, 1024, 1025, 4097, 32769}) {
    const double field = 2 * std::sqrt(static_cast<double>(size));
    const Cloud many = random_cloud(size, 2, 1, field, random);
    const Cloud few = random_cloud(1 + random() % 8, 2, 1, field, random);
    require_naive_cost(many, few, Formula::fusion2d);
    require_naive_cost(few, many, Formula::plain, random_motion(2, 1, random));
  }
}

TEST_CASE("Gradients agree with finite differences", "[overlap]") {
  std::mt19937 random(seed());
  for (const int dimensions : {2, 3}) {
    for (const int columns : variance_shapes(dimensions)) {
      for (const Formula formula : kFormulas) {
        const double field = formula == Formula::fusion2d ? 60 : 12;
        const Cloud a =
            random_cloud(35, dimensions, variance_shapes(dimensions)[random() % 3], field, random);
        const Cloud b = random_cloud(34, dimensions, columns, field, random);
        const Motion motion =
            formula == Formula::plain ? Motion{} : random_motion(dimensions, 3, random);
        const long double cost = naive_cost(a, b, name_of(formula), motion, kWidth);
        const std::vector<long double> expected = naive_gradient(a, b, formula, motion);
        const std::array poses{pose_of(motion)};
        for (const Path& path : paths_without_gpu_kernels()) {
          for (const Precision precision : kPrecisions) {
            CAPTURE(seed(), path.name, precision, dimensions, columns, name_of(formula));
            const Result got =
                solve(path, {view(a), view(b), poses, {formula, kWidth, {}, precision}}, true);
            require_close(got.cost[0], cost, tolerance(precision) * cost);
            for (std::size_t i = 0; i < expected.size(); ++i) {
              require_close(got.gradient[i], expected[i], tolerance(precision) * cost * field);
            }
          }
        }
      }
    }
  }
}

TEST_CASE("The cost is unchanged when both sets move together", "[overlap][racecheck]") {
  std::mt19937 random(seed());
  for (const int dimensions : {2, 3}) {
    const Cloud a = random_cloud(300, dimensions, dimensions, 50, random);
    const Cloud b = random_cloud(200, dimensions, dimensions * dimensions, 50, random);
    const Motion motion = random_motion(dimensions, 100, random);
    for (const Path& path : paths_without_gpu_kernels()) {
      const OverlapSettings settings{Formula::fusion3d};
      const double before = solve(path, {view(a), view(b), {}, settings}).cost[0];
      const double after =
          solve(path, {view(moved(a, motion)), view(moved(b, motion)), {}, settings}).cost[0];
      require_close(after, before, 1e-12 * before);
    }
  }
}

TEST_CASE("Skipping is right when sets barely overlap", "[overlap]") {
  std::mt19937 random(seed());
  const Cloud a = random_cloud(300, 2, 1, 40, random);
  for (const double apart : {45, 55, 75, 1000}) {
    Cloud b = random_cloud(300, 2, 1, 40, random);
    shift(b, apart);
    require_naive_cost(a, b, Formula::plain);
    require_naive_cost(a, b, Formula::fusion2d);
  }
}

TEST_CASE("Skipping is right when a few uncertainties are huge or tiny", "[overlap]") {
  std::mt19937 random(seed());
  for (const double odd : {1e12, 1e5, 1e-12}) {
    Cloud a = random_cloud(600, 3, 3, 300, random);
    Cloud b = random_cloud(400, 3, 1, 300, random);
    for (int i = 0; i < 4; ++i) {
      a.variances[random() % a.variances.size()] = odd;
      b.variances[random() % b.variances.size()] = odd;
    }
    require_naive_cost(a, b, Formula::plain);
    require_naive_cost(a, b, Formula::fusion3d);
  }
}

TEST_CASE("Precision holds in any unit, anywhere in a field of any width", "[overlap][racecheck]") {
  std::mt19937 random(seed());
  for (const double field : {30.0, 1e5, 1e10}) {
    for (const double unit : {0.005, 1e-20, 1e13}) {
      Cloud a = random_cloud(100, 2, 2, field, random);
      Cloud b = random_cloud(100, 2, 1, 4, random);
      for (std::size_t i = 0; i < a.points.size(); ++i) b.points[i] += a.points[i];
      for (Cloud* cloud : {&a, &b}) {
        shift(*cloud, 400'000);
        scale(*cloud, unit);
      }
      require_naive_cost(a, b, Formula::fusion2d);
    }
  }
}

TEST_CASE("Points at the limits of the range give no NaN", "[overlap][racecheck]") {
  const double far = kLargestCoordinate;
  for (const double wide : {kSmallestVariance, kLargestVariance}) {
    const Cloud a{3, 3, {0, 0, 0, far, -far, far}, std::vector(6, kSmallestVariance)};
    const Cloud b{
        3, 3, {0, 0, 0, far, far, -far}, {1, 1, 1, wide, kSmallestVariance, kSmallestVariance}};
    const std::array poses{Pose{}, pose_of(Motion{}.turned(0, 1).turned(2, 1))};
    for (const Path& path : paths_without_gpu_kernels()) {
      const Result got = solve(path, {view(a), view(b), poses, {.dense = true}}, true);
      REQUIRE(got.cost[0] == 1);
      REQUIRE(std::ranges::all_of(got.gradient, [](double value) { return std::isfinite(value); }));
    }
  }
}

TEST_CASE("A matrix holds the cost of each pair, whatever its company", "[overlap]") {
  std::mt19937 random(seed());
  std::vector<Cloud> clouds;
  std::vector<Motion> motions;
  std::vector<Pose> poses;
  std::vector<Index> offsets{0};
  Cloud all{2, 2};
  for (const Index size : {40, 0, 1, 300, 33, 97}) {
    const Cloud& cloud = clouds.emplace_back(random_cloud(size, 2, 2, 30, random));
    all.points.insert(all.points.end(), cloud.points.begin(), cloud.points.end());
    all.variances.insert(all.variances.end(), cloud.variances.begin(), cloud.variances.end());
    offsets.push_back(all.size());
    poses.push_back(pose_of(motions.emplace_back(random_motion(2, 5, random))));
  }
  const std::size_t sets = clouds.size();
  std::vector<long double> expected;
  for (std::size_t i = 0; i < sets * sets; ++i) {
    const Cloud a = moved(clouds[i / sets], motions[i / sets]);
    expected.push_back(naive_cost(a, clouds[i % sets], "plain", motions[i % sets]));
  }
  for (Path path : paths_without_gpu_kernels()) {
    CAPTURE(seed(), path.name);
    std::vector<double> posed(sets * sets);
    std::vector<double> unposed(sets * sets);
    solve_on(path, OverlapMatrix{view(all, offsets), poses, {.normalization = Normalization::self}},
             posed);
    solve_on(path, OverlapMatrix{view(all, offsets)}, unposed);
    path.cpu.threads = 1;
    path.cpu.scratch_bytes = path.cuda.scratch_bytes = 1;
    for (std::size_t i = 0; i < sets * sets; ++i) {
      const auto [a, b] = std::minmax({i / sets, i % sets});
      const long double selves = std::sqrt(expected[a * sets + a] * expected[b * sets + b]);
      const long double normalised = selves > 0 ? expected[i] / selves : 0;
      require_close(posed[i], normalised, 1e-12 * normalised);
      REQUIRE(unposed[i] == solve(path, {view(clouds[a]), view(clouds[b])}).cost[0]);
    }
  }
}

TEST_CASE("A whole field gives the dense cost", "[overlap][large]") {
  std::mt19937 random(seed());
  const Cloud a = random_cloud(3000, 2, 1, 3000, random);
  const Cloud b = random_cloud(70'000, 2, 1, 3000, random);
  const std::array poses{pose_of(random_motion(2, 100, random))};
  const double dense =
      solve(paths_without_gpu_kernels().front(), {view(a), view(b), poses, {.dense = true}})
          .cost[0];
  for (const Path& path : paths_without_gpu_kernels()) {
    require_close(solve(path, {view(a), view(b), poses}).cost[0], dense, 1e-12 * dense);
  }
}

TEST_CASE("A bad point is refused with its row", "[overlap]") {
  const Cloud good{2, 4, {0, 0, 1, 1}, {1, 0, 0, 1, 2, 1, 1, 2}};
  const auto require_refusal = [&](Index index, double value, const std::string& words) {
    Cloud bad = good;
    (index < 0 ? bad.points[3] : bad.variances[4 + index]) = value;
    if (words == "positive definite") bad.variances[6] = value;
    for (const Path& path : paths_without_gpu_kernels()) {
      std::string message;
      try {
        solve(path, {view(good), view(bad)});
      } catch (const InputError& error) {
        message = error.what();
      }
      CAPTURE(message);
      REQUIRE((message.starts_with("row 1 of b") && message.find(words) != std::string::npos));
    }
  };
  require_refusal(-1, NAN, "NaN");
  require_refusal(-1, 1e200, "beyond");
  require_refusal(0, 0, "zero or negative");
  require_refusal(3, -1, "zero or negative");
  require_refusal(0, INFINITY, "infinite");
  require_refusal(1, NAN, "NaN");
  require_refusal(1, 0.5, "symmetric");
  require_refusal(1, 2, "positive definite");
  std::vector<double> costs(4);
  REQUIRE_THROWS_AS(cpu::solve(OverlapMatrix{view(good, std::array<Index, 3>{0, 3, 2})}, costs),
                    InputError);
}

#if GPUDIST_HAS_CUDA
TEST_CASE("Points on the device give the same bits, and are checked too", "[overlap][racecheck]") {
  if (gpu() == nullptr) return;
  std::mt19937 random(seed());
  Cloud a = random_cloud(700, 3, 9, 40, random);
  const Cloud b = random_cloud(500, 3, 3, 40, random);
  const Path path{.gpu = gpu()};
  const auto from_device = [&] {
    const DeviceCopy points(a.points);
    const DeviceCopy variances(a.variances);
    return solve(path, {{3, a.size(), points.data(), variances.data(), Spread::full}, view(b)})
        .cost;
  };
  REQUIRE(from_device() == solve(path, {view(a), view(b)}).cost);
  a.variances[9 * 600] = 0;
  REQUIRE_THROWS_WITH(from_device(), "row 600 of a has a zero or negative uncertainty");
}
#endif

}  // namespace gpudist::test
