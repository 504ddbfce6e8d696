#include "gpudist/problems/overlap.hpp"

#include <algorithm>
#include <cmath>

#include "gpudist/core/error.hpp"

namespace gpudist {

Pose Pose::from_row(std::span<const double> row) {
  if (!std::ranges::all_of(row, [](double value) { return std::isfinite(value); })) {
    throw InputError("a pose holds NaN or infinity");
  }
  if (row.size() == pose_columns(2)) {
    const double cosine = std::cos(row[0]);
    const double sine = std::sin(row[0]);
    return {{{{cosine, -sine, 0}, {sine, cosine, 0}, {0, 0, 1}}}, {row[1], row[2], 0}};
  }
  if (row.size() != pose_columns(3)) {
    throw InputError("a pose is angle,tx,ty or qw,qx,qy,qz,tx,ty,tz, but this one has ",
                     counted(std::ssize(row), "value"));
  }
  const double length = std::hypot(std::hypot(row[0], row[1]), std::hypot(row[2], row[3]));
  if (length == 0) throw InputError("a pose's quaternion is zero; no rotation is 1,0,0,0");
  const double w = row[0] / length;
  const double x = row[1] / length;
  const double y = row[2] / length;
  const double z = row[3] / length;
  return {{{{1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)},
            {2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)},
            {2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)}}},
          {row[4], row[5], row[6]}};
}

Pose Pose::relative_to(const Pose& frame) const {
  Pose relative{.rotation = {}};
  for (int i = 0; i < 3; ++i) {
    for (int k = 0; k < 3; ++k) {
      relative.shift[i] += frame.rotation[k][i] * (shift[k] - frame.shift[k]);
      for (int j = 0; j < 3; ++j) relative.rotation[i][j] += frame.rotation[k][i] * rotation[k][j];
    }
  }
  if (rotation == frame.rotation) relative.rotation = Pose{}.rotation;
  return relative;
}

}  // namespace gpudist
