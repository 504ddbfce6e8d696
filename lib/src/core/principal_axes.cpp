#include "core/principal_axes.hpp"

#include <cmath>

namespace gpudist {

PrincipalAxes principal_axes(std::span<const double> covariance, int dimensions) {
  // Jacobi's method converges quadratically: a 3 x 3 matrix needs about five sweeps.
  constexpr int kSweeps = 8;
  std::array<std::array<double, 3>, 3> matrix{};
  for (int i = 0; i < dimensions; ++i) {
    for (int j = 0; j < dimensions; ++j) matrix[i][j] = covariance[i * dimensions + j];
  }
  PrincipalAxes axes;
  for (int step = 0; step < 3 * kSweeps; ++step) {
    const int p = step % 3;
    const int q = (step + 1) % 3;
    if (matrix[p][q] == 0) continue;
    const double angle = std::atan(2 * matrix[p][q] / (matrix[p][p] - matrix[q][q])) / 2;
    const auto turn = [cosine = std::cos(angle), sine = std::sin(angle)](double& u, double& v) {
      const double turned = cosine * u + sine * v;
      v = cosine * v - sine * u;
      u = turned;
    };
    for (int k = 0; k < 3; ++k) turn(matrix[p][k], matrix[q][k]);
    for (int k = 0; k < 3; ++k) turn(matrix[k][p], matrix[k][q]);
    for (int k = 0; k < 3; ++k) turn(axes.directions[p][k], axes.directions[q][k]);
    matrix[p][q] = matrix[q][p] = 0;
  }
  for (int i = 0; i < 3; ++i) axes.variances[i] = matrix[i][i];
  return axes;
}

}  // namespace gpudist
