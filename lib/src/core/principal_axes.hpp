#pragma once

#include <array>
#include <span>

namespace gpudist {

/// A covariance matrix as its variances along perpendicular directions.
struct PrincipalAxes {
  std::array<double, 3> variances{};
  std::array<std::array<double, 3>, 3> directions{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
};

/// `covariance` is symmetric, of `dimensions` x `dimensions`. In 2D, the third variance is 0.
PrincipalAxes principal_axes(std::span<const double> covariance, int dimensions);

}  // namespace gpudist
