#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// A rigid motion p -> R p + t in the form that searches need: small, and cheap to compose. In 2D
/// it turns about the third axis.
template <class Real>
struct BasicMotion {
  using Vector = std::array<Real, 3>;

  std::array<Real, 4> quaternion{1, 0, 0, 0};  ///< w, x, y, z; of length 1
  Vector shift{};

  /// About the direction of `turn`, by its length in radians.
  GPUDIST_HOST_DEVICE static BasicMotion turning(const Vector& turn) {
    const Real angle = std::sqrt(turn[0] * turn[0] + turn[1] * turn[1] + turn[2] * turn[2]);
    const Real factor = angle > 0 ? std::sin(angle / 2) / angle : 0;
    return {{std::cos(angle / 2), factor * turn[0], factor * turn[1], factor * turn[2]}};
  }

  GPUDIST_HOST_DEVICE static BasicMotion shifting(const Vector& by) { return {{1, 0, 0, 0}, by}; }

  GPUDIST_HOST_DEVICE static Vector cross(const Vector& u, const Vector& v) {
    return {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
  }

  /// R p.
  GPUDIST_HOST_DEVICE Vector turned(const Vector& point) const {
    const Vector axis{quaternion[1], quaternion[2], quaternion[3]};
    const Vector once = cross(axis, point);
    const Vector twice = cross(axis, once);
    Vector result = point;
    for (int i = 0; i < 3; ++i) result[i] += 2 * (quaternion[0] * once[i] + twice[i]);
    return result;
  }

  GPUDIST_HOST_DEVICE Vector operator()(const Vector& point) const {
    Vector result = turned(point);
    for (int i = 0; i < 3; ++i) result[i] += shift[i];
    return result;
  }

  /// This motion after `first`.
  GPUDIST_HOST_DEVICE BasicMotion operator*(const BasicMotion& first) const {
    const std::array<Real, 4>& p = quaternion;
    const std::array<Real, 4>& q = first.quaternion;
    return BasicMotion{{p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
                        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
                        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
                        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0]},
                       (*this)(first.shift)}
        .normalised();
  }

  BasicMotion inverse() const {
    BasicMotion back{{quaternion[0], -quaternion[1], -quaternion[2], -quaternion[3]}};
    back.shift = back.turned({-shift[0], -shift[1], -shift[2]});
    return back;
  }

  /// The cosine of half the angle between two rotations, up to its sign.
  GPUDIST_HOST_DEVICE Real likeness(const BasicMotion& other) const {
    Real sum = 0;
    for (int i = 0; i < 4; ++i) sum += quaternion[i] * other.quaternion[i];
    return sum;
  }

  /// With a quaternion of length 1, whose w is not negative.
  GPUDIST_HOST_DEVICE BasicMotion normalised() const {
    const Real factor = (quaternion[0] < 0 ? -1 : 1) / std::sqrt(likeness(*this));
    BasicMotion result = *this;
    for (int i = 0; i < 4; ++i) result.quaternion[i] *= factor;
    return result;
  }

  /// In another precision, with lengths multiplied by `scale`.
  template <class To>
  BasicMotion<To> as(double scale = 1) const {
    BasicMotion<To> result;
    for (int i = 0; i < 4; ++i) result.quaternion[i] = static_cast<To>(quaternion[i]);
    for (int i = 0; i < 3; ++i) result.shift[i] = static_cast<To>(shift[i] * scale);
    return result.normalised();
  }

  /// About how far apart, squared, two motions put points that lie `lever` from the origin.
  Real squared_gap(const BasicMotion& other, Real lever) const {
    Real sum = 8 * (1 - std::abs(likeness(other))) * lever * lever;
    for (int i = 0; i < 3; ++i) sum += (shift[i] - other.shift[i]) * (shift[i] - other.shift[i]);
    return sum;
  }

  /// `angle, tx, ty` or `qw, qx, qy, qz, tx, ty, tz`, as Pose::from_row reads it.
  std::vector<Real> row(int dimensions) const {
    const auto [w, x, y, z] = quaternion;
    std::vector<Real> values{w, x, y, z, shift[0], shift[1], shift[2]};
    if (dimensions == 2) values = {2 * std::atan2(z, w), shift[0], shift[1]};
    for (Real& value : values) value += 0;  // no negative zeros
    return values;
  }
};

using Motion = BasicMotion<double>;

}  // namespace gpudist
