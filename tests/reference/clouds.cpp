#include "reference/clouds.hpp"

#include <cmath>

namespace gpudist::test {
namespace {

using Vector = std::array<long double, 3>;
using Matrix = std::array<Vector, 3>;

struct Blob {
  Vector centre{};
  Matrix covariance{};
};

Matrix product(const Matrix& a, const Matrix& b, bool transpose_b = false) {
  Matrix result{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      for (int k = 0; k < 3; ++k) result[i][j] += a[i][k] * (transpose_b ? b[j][k] : b[k][j]);
    }
  }
  return result;
}

std::vector<Blob> blobs(const Cloud& cloud, const Motion& motion) {
  const int dimensions = cloud.dimensions;
  std::vector<Blob> all(cloud.size());
  for (std::int64_t row = 0; row < cloud.size(); ++row) {
    Blob& blob = all[row];
    const double* variances = &cloud.variances[row * cloud.variance_columns];
    for (int i = 0; i < dimensions; ++i) {
      blob.centre[i] = motion.shift[i];
      for (int j = 0; j < dimensions; ++j) {
        blob.centre[i] += motion.rotation[i][j] * cloud.points[row * dimensions + j];
        if (cloud.variance_columns > dimensions) {
          blob.covariance[i][j] = variances[i * dimensions + j];
        } else if (i == j) {
          blob.covariance[i][j] = variances[i % cloud.variance_columns];
        }
      }
    }
    blob.covariance = product(product(motion.rotation, blob.covariance), motion.rotation, true);
  }
  return all;
}

/// d' S^-1 d and det S, by Gaussian elimination.
std::array<long double, 2> eliminate(Matrix s, Vector d, int dimensions) {
  long double q = 0;
  long double determinant = 1;
  for (int i = 0; i < dimensions; ++i) {
    q += d[i] * d[i] / s[i][i];
    determinant *= s[i][i];
    for (int row = i + 1; row < dimensions; ++row) {
      const long double factor = s[row][i] / s[i][i];
      d[row] -= factor * d[i];
      for (int column = i; column < dimensions; ++column) s[row][column] -= factor * s[i][column];
    }
  }
  return {q, determinant};
}

}  // namespace

Motion Motion::turned(int axis, long double angle) const {
  Motion turn;
  const int from = (axis + 1) % 3;
  const int to = (axis + 2) % 3;
  turn.rotation[from][from] = turn.rotation[to][to] = std::cos(angle);
  turn.rotation[to][from] = std::sin(angle);
  turn.rotation[from][to] = -std::sin(angle);
  return {product(turn.rotation, rotation), shift};
}

Motion random_motion(int dimensions, double reach, std::mt19937& random) {
  std::uniform_real_distribution<double> unit(-1, 1);
  Motion motion;
  for (int axis = dimensions == 2 ? 2 : 0; axis < 3; ++axis) {
    motion = motion.turned(axis, 3 * unit(random));
  }
  for (int i = 0; i < dimensions; ++i) motion.shift[i] = reach * unit(random);
  return motion;
}

Cloud moved(const Cloud& cloud, const Motion& motion) {
  Cloud result{cloud.dimensions, cloud.dimensions * cloud.dimensions};
  for (const Blob& blob : blobs(cloud, motion)) {
    for (int i = 0; i < cloud.dimensions; ++i) {
      result.points.push_back(static_cast<double>(blob.centre[i]));
      for (int j = 0; j < cloud.dimensions; ++j) {
        result.variances.push_back(static_cast<double>(blob.covariance[i][j]));
      }
    }
  }
  return result;
}

Cloud random_cloud(std::int64_t size, int dimensions, int variance_columns, double field,
                   std::mt19937& random) {
  std::uniform_real_distribution<double> coordinate(-field / 2, field / 2);
  std::uniform_real_distribution<double> variance(0.5, 4);
  Cloud cloud{dimensions, variance_columns};
  for (std::int64_t row = 0; row < size; ++row) {
    Cloud point{dimensions, std::min(variance_columns, dimensions)};
    for (int i = 0; i < dimensions; ++i) point.points.push_back(coordinate(random));
    for (int i = 0; i < point.variance_columns; ++i) point.variances.push_back(variance(random));
    cloud.points.insert(cloud.points.end(), point.points.begin(), point.points.end());
    if (variance_columns > dimensions) point = moved(point, random_motion(dimensions, 0, random));
    cloud.variances.insert(cloud.variances.end(), point.variances.begin(), point.variances.end());
  }
  return cloud;
}

long double naive_cost(const Cloud& a, const Cloud& b, const std::string& formula,
                       const Motion& motion, long double width) {
  const bool gauss = formula == "gauss";
  const bool weighted = formula.starts_with("fusion");
  const long double steepness = formula == "fusion2d" ? 0.5L : 1;
  const std::vector<Blob> others = blobs(b, motion);
  long double cost = 0;
  for (const Blob& one : blobs(a, {})) {
    for (const Blob& other : others) {
      Vector d{};
      Matrix s{};
      for (int i = 0; i < 3; ++i) {
        d[i] = one.centre[i] - other.centre[i];
        for (int j = 0; j < 3 && !gauss; ++j)
          s[i][j] = one.covariance[i][j] + other.covariance[i][j];
        if (gauss) s[i][i] = width * width;
      }
      const auto [q, determinant] = eliminate(s, d, a.dimensions);
      if (q > 2000) continue;  // far below any double
      cost += std::exp(-steepness * q) / (weighted ? std::sqrt(determinant) : 1);
    }
  }
  return gauss && cost > 0 ? cost / static_cast<long double>(a.size() * b.size()) : cost;
}

}  // namespace gpudist::test
