#include "fusion/fusion.hpp"
#include "overlap/summary.hpp"

namespace gpudist {
namespace {

/// R C R', exactly symmetric.
void turn_covariance(const overlap::Point& point, const Pose::Rotation& rotation, int dimensions,
                     double* out) {
  for (int i = 0; i < dimensions; ++i) {
    for (int j = 0; j <= i; ++j) {
      double sum = 0;
      for (int k = 0; k < dimensions * dimensions; ++k) {
        const int row = k / dimensions;
        const int column = k % dimensions;
        sum += rotation[i][row] * rotation[j][column] *
               point.covariance[overlap::covariance_index(row, column, dimensions)];
      }
      out[i * dimensions + j] = out[j * dimensions + i] = sum;
    }
  }
}

}  // namespace

MovedPoints moved(const PointSets& sets, std::span<const Motion> poses) {
  const int dimensions = sets.dimensions;
  MovedPoints result{.spread = sets.spread == Spread::isotropic ? sets.spread : Spread::full};
  const int columns = variance_columns(result.spread, dimensions);
  result.points.resize(sets.count * dimensions);
  result.variances.resize(sets.count * columns);
  for (Index set = 0; set < sets.sets(); ++set) {
    const Pose pose = Pose::from_row(poses[set].row(dimensions));
    overlap::PointReader{sets}.for_each(
        sets.first_of(set), sets.first_of(set + 1), 1, [&](const overlap::Point& point, Index row) {
          std::copy_n(poses[set](point.at).begin(), dimensions, &result.points[row * dimensions]);
          if (result.spread == Spread::isotropic) {
            result.variances[row] = point.covariance[0];
          } else {
            turn_covariance(point, pose.rotation, dimensions, &result.variances[row * columns]);
          }
        });
  }
  return result;
}

}  // namespace gpudist
