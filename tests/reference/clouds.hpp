#pragma once

// Test point sets, and their overlap by the definitions, with no code of the product's.

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace gpudist::test {

struct Cloud {
  int dimensions = 2;
  int variance_columns = 1;  ///< 1, dimensions or dimensions squared
  std::vector<double> points;
  std::vector<double> variances;

  std::int64_t size() const { return std::ssize(points) / dimensions; }
};

/// Points spread evenly over a cube, with sigmas from 0.7 to 2 in random directions.
Cloud random_cloud(std::int64_t size, int dimensions, int variance_columns, double field,
                   std::mt19937& random);

struct Motion {
  std::array<std::array<long double, 3>, 3> rotation{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  std::array<long double, 3> shift{};

  /// With a further rotation about an axis, which leaves the shift alone.
  Motion turned(int axis, long double angle) const;
};

Motion random_motion(int dimensions, double reach, std::mt19937& random);

/// Has full covariances.
Cloud moved(const Cloud& cloud, const Motion& motion);

/// `formula` is "plain", "fusion2d", "fusion3d" or "gauss".
long double naive_cost(const Cloud& a, const Cloud& b, const std::string& formula,
                       const Motion& motion = {}, long double width = 0);

}  // namespace gpudist::test
