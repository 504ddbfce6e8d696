#include "fusion/model.hpp"

#include <algorithm>
#include <numeric>

#include "fusion/directions.hpp"

namespace gpudist::fusion {
namespace {

using Vector = Motion::Vector;

double dot(const Vector& u, const Vector& v) { return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]; }

Vector times(const Vector& vector, double factor) {
  return {vector[0] * factor, vector[1] * factor, vector[2] * factor};
}

/// The clusters without the strays, about their own centre of mass.
std::vector<Cluster> body_of(const Sketch& whole, Vector& centre) {
  std::vector<Cluster> body = whole.fine.clusters;
  std::erase_if(body, [&](const Cluster& cluster) {
    return registration::squared_distance(cluster.at, whole.centre) >
           2 * whole.radius * whole.radius;
  });
  double mass = 0;
  for (const Cluster& cluster : body) mass += cluster.mass;
  centre = whole.centre;
  for (const Cluster& cluster : body) {
    for (int i = 0; i < 3; ++i)
      centre[i] += (cluster.at[i] - whole.centre[i]) * cluster.mass / mass;
  }
  for (Cluster& cluster : body) {
    for (int i = 0; i < 3; ++i) cluster.at[i] -= centre[i];
  }
  return body;
}

/// `direction` or its opposite: the one towards which the mass trails off.
Vector signed_by_skew(const Vector& direction, const std::vector<Cluster>& body) {
  double skew = 0;
  for (const Cluster& cluster : body)
    skew += cluster.mass * std::pow(dot(cluster.at, direction), 3);
  return times(direction, skew < 0 ? -1 : 1);
}

/// The direction in which the body, which lies within `reach`, piles up in the thinnest layers.
Vector most_layered(const std::vector<Cluster>& body, double reach) {
  constexpr int kDirections = 4000;
  constexpr int kLayers = 32;
  const auto layering = [&](const Vector& direction) {
    std::array<double, kLayers + 2> layers{};
    for (const Cluster& cluster : body) {
      const double depth =
          std::clamp(dot(cluster.at, direction) / reach + 1, 0.0, 2.0) * kLayers / 2;
      const auto layer = static_cast<int>(depth);
      layers.at(layer) += cluster.mass * (layer + 1 - depth);
      layers.at(layer + 1) += cluster.mass * (depth - layer);
    }
    return std::inner_product(layers.begin(), layers.end(), layers.begin(), 0.0);
  };
  return std::ranges::max(half_sphere(kDirections), {}, layering);
}

/// The direction, across z, in which the body is longest once `upright` has turned it.
Vector longest_across(const std::vector<Cluster>& body, const Motion& upright) {
  double stretch = 0;
  double shear = 0;
  for (const Cluster& cluster : body) {
    const auto [x, y, z] = upright.turned(cluster.at);
    stretch += cluster.mass * (x * x - y * y);
    shear += cluster.mass * 2 * x * y;
  }
  const double angle = std::atan2(shear, stretch) / 2;
  return upright.inverse().turned({std::cos(angle), std::sin(angle), 0});
}

}  // namespace

Motion principal_frame(const Sketch& whole, int dimensions) {
  Vector centre{};
  const std::vector<Cluster> body = body_of(whole, centre);
  const Motion upright =
      dimensions == 2 ? Motion{}
                      : turning_to_z(signed_by_skew(most_layered(body, 1.5 * whole.radius), body));
  const Vector x = signed_by_skew(longest_across(body, upright), body);
  const Vector level_x = upright.turned(x);
  return Motion::turning({0, 0, -std::atan2(level_x[1], level_x[0])}) * upright *
         Motion::shifting(centre).inverse();
}

}  // namespace gpudist::fusion
