#include "fusion/cpu/registration.hpp"

#include <cmath>
#include <map>

#include "gpudist/core/error.hpp"
#include "kernels/fusion/registration.hpp"
#include "support/catch.hpp"
#include "support/cloud_views.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

constexpr double kWidth = 2.5;

std::vector<Alignment> solve(const Path& path, const Registration& job) {
  std::vector<Alignment> all;
  const auto keep = [&](std::span<const Alignment> some) {
    all.insert(all.end(), some.begin(), some.end());
  };
  if (path.gpu == nullptr) {
    cpu::solve(job, keep, path.cpu);
  } else if constexpr (cuda::kBuilt) {
    cuda::solve(*path.gpu, job, keep, path.cuda);
  }
  return all;
}

Motion motion_of(const Alignment& result, int dimensions) {
  const Pose pose = Pose::from_row(result.pose.row(dimensions));
  Motion motion;
  for (int i = 0; i < 3; ++i) {
    motion.shift[i] = pose.shift[i];
    for (int j = 0; j < 3; ++j) motion.rotation[i][j] = pose.rotation[i][j];
  }
  return motion;
}

/// The pose found must lay b on a at least as well as the true one, and cost what it says.
void require_found(const Cloud& b, Formula formula, double effort, std::mt19937& random) {
  const Motion truth = random_motion(b.dimensions, 150, random);
  const Cloud a = moved(b, truth);
  const long double true_cost = naive_cost(a, b, name_of(formula), truth, kWidth);
  for (const Path& path : paths_without_gpu_kernels()) {
    CAPTURE(path.name, b.size(), b.dimensions, b.variance_columns, name_of(formula));
    const Alignment result =
        solve(path, {view(a), view(b), PairList::all(2), {formula, kWidth}, effort}).at(0);
    const long double cost =
        naive_cost(a, b, name_of(formula), motion_of(result, b.dimensions), kWidth);
    CAPTURE(true_cost, cost, result.cost);
    REQUIRE(std::abs(result.cost - cost) <= 1e-11 * cost);
    REQUIRE(cost >= (1 - 1e-4) * true_cost);
  }
}

TEST_CASE("A set is registered with its turned and shifted copy, at sizes around every tile edge") {
  CAPTURE(seed());
  std::mt19937 random(seed());
  for (const int size : {1, 2, 3, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129}) {
    require_found(random_cloud(size, 2, 1, 200, random), Formula::fusion2d, 1, random);
  }
  for (const int size : {1, 2, 17, 65}) {
    require_found(random_cloud(size, 3, 1, 60, random), Formula::fusion3d, 1, random);
  }
}

TEST_CASE("Registration maximises each formula, for each kind of uncertainty") {
  CAPTURE(seed());
  std::mt19937 random(seed());
  for (const Formula formula : {Formula::plain, Formula::fusion2d, Formula::gauss}) {
    for (const int columns : {2, 4}) {
      require_found(random_cloud(20, 2, columns, 60, random), formula, 1, random);
    }
  }
  require_found(random_cloud(20, 3, 9, 40, random), Formula::fusion3d, 0.5, random);
}

TEST_CASE("A quick registration finds a small set", "[racecheck]") {
  std::mt19937 random(5);
  require_found(random_cloud(12, 2, 1, 12, random), Formula::fusion2d, 0.1, random);
  require_found(random_cloud(5, 3, 1, 8, random), Formula::fusion3d, 0.1, random);
}

/// The best cost among the poses that lay two points of b along two of a.
long double best_of_all_segments(const Cloud& a, const Cloud& b) {
  const auto segments = [](const Cloud& cloud) {
    std::vector<std::array<double, 3>> all;  // the middle's x and y, and the direction
    for (std::size_t i = 0; i < cloud.points.size(); i += 2) {
      for (std::size_t j = 0; j < cloud.points.size(); j += 2) {
        const double* p = &cloud.points[i];
        const double* q = &cloud.points[j];
        all.push_back({(p[0] + q[0]) / 2, (p[1] + q[1]) / 2, std::atan2(q[1] - p[1], q[0] - p[0])});
      }
    }
    return all;
  };
  long double best = 0;
  for (const auto& [ax, ay, a_angle] : segments(a)) {
    for (const auto& [bx, by, b_angle] : segments(b)) {
      Motion motion = Motion().turned(2, a_angle - b_angle);
      motion.shift = {ax - motion.rotation[0][0] * bx - motion.rotation[0][1] * by,
                      ay - motion.rotation[1][0] * bx - motion.rotation[1][1] * by, 0};
      best = std::max(best, naive_cost(a, b, "fusion2d", motion));
    }
  }
  return best;
}

// Unrelated sets have many nearly equal peaks, and about one pair in a hundred ends on a lower one.
TEST_CASE("Registration of unrelated sets keeps up with an exhaustive search") {
  CAPTURE(seed());
  std::mt19937 random(seed());
  std::map<std::string, int> misses;
  for (int repeat = 0; repeat < 10; ++repeat) {
    const Cloud a = random_cloud(8, 2, 1, 40, random);
    const Cloud b = random_cloud(7, 2, 1, 40, random);
    const long double best = best_of_all_segments(a, b);
    for (const Path& path : paths_without_gpu_kernels()) {
      const Registration job{view(a), view(b), PairList::all(2), {Formula::fusion2d}};
      const double cost = solve(path, job).at(0).cost;
      CAPTURE(path.name, repeat, best, cost);
      misses[path.name] += cost < 0.99 * best ? 1 : 0;
      REQUIRE(misses[path.name] <= 1);
    }
  }
}

TEST_CASE("A pair's bits do not depend on threads, memory or the other pairs") {
  std::mt19937 random(seed());
  const Cloud cloud = random_cloud(100, 2, 1, 50, random);
  const std::array<Index, 6> offsets{0, 30, 30, 55, 56, 100};
  const Registration job{view(cloud, offsets), {}, PairList::all(5), {Formula::fusion2d}, 0.25};
  for (Path path : paths_without_gpu_kernels()) {
    const std::vector<Alignment> together = solve(path, job);
    REQUIRE(together.size() == 10);
    path.cpu.threads = 3;
    path.cpu.scratch_bytes = path.cuda.scratch_bytes = 16 * kKiB;
    Registration part = job;
    part.pairs = job.pairs.slice({2, 8});
    const std::vector<Alignment> apart = solve(path, part);
    for (std::size_t i = 0; i < apart.size(); ++i) {
      CAPTURE(path.name, i);
      REQUIRE(apart[i].cost == together[i + 2].cost);
      REQUIRE(apart[i].pose.row(2) == together[i + 2].pose.row(2));
    }
  }
}

TEST_CASE("A registration or a fusion that makes no sense is refused") {
  std::mt19937 random(1);
  const Cloud flat = random_cloud(5, 2, 1, 10, random);
  const Cloud solid = random_cloud(5, 3, 1, 10, random);
  for (const Path& path : paths_without_gpu_kernels()) {
    REQUIRE_THROWS_AS(solve(path, {view(flat), view(solid), PairList::all(2)}), InputError);
    REQUIRE_THROWS_AS(solve(path, {view(flat), view(flat), PairList::all(3)}), InputError);
    REQUIRE_THROWS_AS(solve(path, {view(flat), view(flat), PairList::all(2), {}, NAN}), InputError);
  }
  Fused fused;
  const std::array foreign{Alignment{{0, 1}}};
  REQUIRE_THROWS_AS(cpu::solve(Fusion{view(flat), foreign}, fused), InputError);
  REQUIRE_THROWS_AS(cpu::solve(Fusion{.sets = view(flat), .symmetry = 0}, fused), InputError);
  REQUIRE_THROWS_AS(cpu::solve(Fusion{}, fused), InputError);
}

}  // namespace
}  // namespace gpudist::test
