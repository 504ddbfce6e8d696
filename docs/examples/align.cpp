// Aligns one point set with another by climbing the overlap cost: the library in an optimiser's
// loop.

#include <array>
#include <iostream>
#include <optional>
#include <random>
#include <vector>

#include "gpudist/core/error.hpp"
#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/overlap.hpp"

namespace {

constexpr int kPoints = 1000;
using Parameters = std::array<double, 3>;  // angle, tx, ty

/// Opened once, because the context keeps the GPU's buffers from call to call.
std::optional<gpudist::cuda::Context> open_gpu() {
  try {
    if constexpr (gpudist::cuda::kBuilt) return gpudist::cuda::Context();
  } catch (const gpudist::SystemError& error) {
    std::cerr << "using the CPU: " << error.what() << '\n';
  }
  return std::nullopt;
}

}  // namespace

int main() try {
  // b is a, moved by the inverse of the pose to be found.
  constexpr Parameters kTruth{0.02, 0.5, -0.25};
  const gpudist::Pose truth = gpudist::Pose::from_row(kTruth);
  const gpudist::Pose inverse = gpudist::Pose{}.relative_to(truth);
  std::mt19937 random(1);
  std::uniform_real_distribution<double> coordinate(-100, 100);
  std::vector<double> a;
  std::vector<double> b;
  for (int i = 0; i < kPoints; ++i) {
    const double x = a.emplace_back(coordinate(random));
    const double y = a.emplace_back(coordinate(random));
    for (int axis = 0; axis < 2; ++axis) {
      b.push_back(inverse.rotation[axis][0] * x + inverse.rotation[axis][1] * y +
                  inverse.shift[axis]);
    }
  }
  const std::vector<double> variances(kPoints, 1.0);  // sigma squared

  std::array<gpudist::Pose, 1> pose;
  const gpudist::PosedOverlap job{
      .a = {.dimensions = 2, .count = kPoints, .points = a.data(), .variances = variances.data()},
      .b = {.dimensions = 2, .count = kPoints, .points = b.data(), .variances = variances.data()},
      .poses = pose};
  std::optional<gpudist::cuda::Context> gpu = open_gpu();
  std::array<double, 1> cost{};
  Parameters gradient{};
  const auto evaluate = [&] {
    if constexpr (gpudist::cuda::kBuilt) {
      if (gpu) return gpudist::cuda::solve(*gpu, job, cost, gradient);
    }
    return gpudist::cpu::solve(job, cost, gradient);
  };

  // A turn moves points by their distance from the origin, about 80 here, so it takes smaller
  // steps.
  constexpr Parameters kStepSizes{1.0 / (80 * 80), 1, 1};
  Parameters found{};
  gpudist::Timings timings;
  for (int step = 0; step < 100; ++step) {
    pose[0] = gpudist::Pose::from_row(found);
    timings = evaluate();
    for (int i = 0; i < 3; ++i) found.at(i) += kStepSizes.at(i) * gradient.at(i) / cost[0];
  }
  std::cout << "angle " << found[0] << ", shift " << found[1] << ", " << found[2] << '\n';
  std::cerr << "a call took " << 1e6 * timings.total << " microseconds on " << timings.device
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
