#include "gpudist/problems/fusion/frame.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "gpudist/core/error.hpp"
#include "gpudist/problems/registration/finder.hpp"

namespace gpudist::fusion {
namespace {

using registration::Clump;
using registration::Sketch;
using Vector = Motion::Vector;

constexpr double kFullTurn = 2 * std::numbers::pi;

double dot(const Vector& u, const Vector& v) { return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]; }

Vector times(const Vector& vector, double factor) {
  return {vector[0] * factor, vector[1] * factor, vector[2] * factor};
}

/// The shortest rotation that takes a unit vector to z.
Motion turning_to_z(const Vector& axis) {
  if (axis[2] < -1 + 1e-12) return {{0, 1, 0, 0}};
  return Motion{{1 + axis[2], axis[1], -axis[0], 0}}.normalised();
}

/// The clumps without the strays, about their own centre of mass.
std::vector<Clump> body_of(const Sketch& whole, Vector& centre) {
  std::vector<Clump> body = whole.fine.clumps;
  std::erase_if(body, [&](const Clump& clump) {
    return registration::squared_distance(clump.at, whole.centre) > 2 * whole.radius * whole.radius;
  });
  double mass = 0;
  for (const Clump& clump : body) mass += clump.mass;
  centre = whole.centre;
  for (const Clump& clump : body) {
    for (int i = 0; i < 3; ++i) centre[i] += (clump.at[i] - whole.centre[i]) * clump.mass / mass;
  }
  for (Clump& clump : body) {
    for (int i = 0; i < 3; ++i) clump.at[i] -= centre[i];
  }
  return body;
}

/// `direction` or its opposite: the one towards which the mass trails off.
Vector signed_by_skew(const Vector& direction, const std::vector<Clump>& body) {
  double skew = 0;
  for (const Clump& clump : body) skew += clump.mass * std::pow(dot(clump.at, direction), 3);
  return times(direction, skew < 0 ? -1 : 1);
}

/// Spread evenly over the upper half of a sphere, z first.
std::vector<Vector> half_sphere(int count) {
  constexpr double kGoldenAngle = kFullTurn / (1 + std::numbers::phi);
  std::vector<Vector> directions;
  for (int i = 0; i < count; ++i) {
    const double height = 1 - static_cast<double>(i) / count;
    const double across = std::sqrt(1 - height * height);
    directions.push_back(
        {across * std::cos(kGoldenAngle * i), across * std::sin(kGoldenAngle * i), height});
  }
  return directions;
}

/// Turns by `angle` about many axes. The opposite axes would give their inverses.
std::vector<BasicMotion<float>> turns_by(double angle, int dimensions) {
  constexpr int kAxes = 400;
  std::vector<BasicMotion<float>> turns;
  for (const Vector& axis : half_sphere(dimensions == 2 ? 1 : kAxes)) {
    turns.push_back(Motion::turning(times(axis, angle)).as<float>());
  }
  return turns;
}

/// The direction in which the body, which lies within `reach`, piles up in the thinnest layers.
Vector most_layered(const std::vector<Clump>& body, double reach) {
  constexpr int kDirections = 4000;
  constexpr int kLayers = 32;
  const auto layering = [&](const Vector& direction) {
    std::array<double, kLayers + 2> layers{};
    for (const Clump& clump : body) {
      const double depth = std::clamp(dot(clump.at, direction) / reach + 1, 0.0, 2.0) * kLayers / 2;
      const auto layer = static_cast<int>(depth);
      layers.at(layer) += clump.mass * (layer + 1 - depth);
      layers.at(layer + 1) += clump.mass * (depth - layer);
    }
    return std::inner_product(layers.begin(), layers.end(), layers.begin(), 0.0);
  };
  return std::ranges::max(half_sphere(kDirections), {}, layering);
}

/// The direction, across z, in which the body is longest once `upright` has turned it.
Vector longest_across(const std::vector<Clump>& body, const Motion& upright) {
  double stretch = 0;
  double shear = 0;
  for (const Clump& clump : body) {
    const auto [x, y, z] = upright.turned(clump.at);
    stretch += clump.mass * (x * x - y * y);
    shear += clump.mass * 2 * x * y;
  }
  const double angle = std::atan2(shear, stretch) / 2;
  return upright.inverse().turned({std::cos(angle), std::sin(angle), 0});
}

}  // namespace

Motion principal_frame(const Sketch& whole, int dimensions) {
  Vector centre{};
  const std::vector<Clump> body = body_of(whole, centre);
  const Motion upright =
      dimensions == 2 ? Motion{}
                      : turning_to_z(signed_by_skew(most_layered(body, 1.5 * whole.radius), body));
  const Vector x = signed_by_skew(longest_across(body, upright), body);
  const Vector level_x = upright.turned(x);
  return Motion::turning({0, 0, -std::atan2(level_x[1], level_x[0])}) * upright *
         Motion::shifting(centre).inverse();
}

Motion symmetric_frame(const Sketch& whole, int symmetry, int dimensions,
                       const registration::Searcher& searcher) {
  constexpr int kAllPeaks = 1000;
  constexpr double kAngleTolerance = 0.25;
  const double step = kFullTurn / symmetry;
  const registration::Finder finder(dimensions, turns_by(step, dimensions), searcher);
  const registration::Quest itself{&whole, &whole};
  const auto found = finder.find({&itself, 1}, kAllPeaks);
  for (const auto& [pose, score] : found[0]) {
    const auto [cosine, x, y, z] = pose.quaternion;
    const double sine = std::hypot(x, y, z);
    if (std::abs(2 * std::atan2(sine, cosine) - step) > kAngleTolerance * step) continue;
    const Vector axis = times({x, y, z}, 1 / sine);
    // The point of the axis beside the centre, from where the motion takes the centre.
    Vector travel = pose(whole.centre);
    for (int i = 0; i < 3; ++i) travel[i] -= whole.centre[i];
    const Vector sideways = Motion::cross(axis, travel);
    Vector pivot = whole.centre;
    for (int i = 0; i < 3; ++i) {
      pivot[i] += (travel[i] - dot(travel, axis) * axis[i] + cosine / sine * sideways[i]) / 2;
    }
    return (dimensions == 2 ? Motion{} : turning_to_z(axis)) * Motion::shifting(pivot).inverse();
  }
  throw InputError("the fused structure does not repeat ", symmetry,
                   " times about any axis; look at it without a symmetry first");
}

Motion symmetry_turn(int steps, int symmetry) {
  return Motion::turning({0, 0, kFullTurn * steps / symmetry}).normalised();
}

void even_out(std::span<Motion> poses, std::span<const std::uint8_t> inlier,
              std::span<const Sketch> sketches, int symmetry) {
  constexpr int kSectorsPerStep = 4;
  const int sectors = kSectorsPerStep * symmetry;
  std::vector<double> filled(sectors);
  for (std::size_t set = 0; set < poses.size(); ++set) {
    if (inlier[set] == 0) continue;
    std::vector<double> masses(sectors);
    for (const Clump& clump : sketches[set].fine.clumps) {
      const Vector at = poses[set](clump.at);
      const double turns = std::atan2(at[1], at[0]) / kFullTurn + 1;
      masses[static_cast<int>(turns * sectors) % sectors] += clump.mass;
    }
    std::vector<double> crowding(symmetry);
    for (double& sum : crowding) {
      sum = std::inner_product(masses.begin(), masses.end(), filled.begin(), 0.0);
      std::rotate(masses.begin(), masses.end() - kSectorsPerStep, masses.end());
    }
    const auto steps = static_cast<int>(std::ranges::min_element(crowding) - crowding.begin());
    std::rotate(masses.begin(), masses.end() - Index{steps} * kSectorsPerStep, masses.end());
    std::ranges::transform(filled, masses, filled.begin(), std::plus());
    poses[set] = symmetry_turn(steps, symmetry) * poses[set];
  }
}

}  // namespace gpudist::fusion
