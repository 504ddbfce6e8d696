#include "fusion/moved.hpp"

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

void move_sets(io::PointCollection& points, std::span<const Motion> poses) {
  const PointSets sets = points.view();
  const int dimensions = sets.dimensions;
  const bool tilts = sets.spread != Spread::isotropic;
  const Index entries = Index{dimensions} * dimensions;
  Uninitialised<double> covariances(tilts ? sets.count * entries : 0);
  for (Index set = 0; set < sets.sets(); ++set) {
    const Pose pose = Pose::from_row(poses[set].row(dimensions));
    overlap::PointReader{sets}.for_each(
        sets.first_of(set), sets.first_of(set + 1), 1, [&](const overlap::Point& point, Index row) {
          std::copy_n(poses[set](point.at).begin(), dimensions, &points.points[row * dimensions]);
          if (tilts) turn_covariance(point, pose.rotation, dimensions, &covariances[row * entries]);
        });
  }
  if (!tilts) return;
  points.variances = std::move(covariances);
  points.spread = Spread::full;
}

}  // namespace gpudist
