#pragma once

#include <algorithm>

#include "fusion/motion.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist::registration {

/// A cost, and its derivatives by a small rotation applied after R and by the shift.
template <class Real>
struct Slope {
  Real cost = 0;
  std::array<Real, 3> torque{};
  std::array<Real, 3> force{};

  /// Adds the share of a point at `arm` from the centre of rotation.
  GPUDIST_HOST_DEVICE void add(Real share, const std::array<Real, 3>& pull,
                               const std::array<Real, 3>& arm) {
    const std::array<Real, 3> twist = BasicMotion<Real>::cross(arm, pull);
    cost += share;
    for (int i = 0; i < 3; ++i) {
      torque[i] += twist[i];
      force[i] += pull[i];
    }
  }
};

/// Climbs to the nearest peak of a cost by BFGS in a trust region. Its owner evaluates probe() and
/// calls report(), so that many climbs can share each batch of evaluations.
///
/// It works on the cost's logarithm, in units of the peak's width. There a Gaussian peak is a
/// paraboloid of curvature 1, so the first step is nearly right whatever the data's scale.
template <class Real, int kDimensions>
class Climber {
 public:
  /// The moved points lie about `lever` from their origin.
  GPUDIST_HOST_DEVICE Climber(const BasicMotion<Real>& start, Real width, Real lever)
      : best_(start), probe_(start), width_(width), turn_unit_(width / std::max(lever, width)) {
    for (int i = 0; i < kSize * kSize; ++i) inverse_hessian_[i] = i % (kSize + 1) == 0 ? 1 : 0;
  }

  GPUDIST_HOST_DEVICE const BasicMotion<Real>& probe() const { return probe_; }
  GPUDIST_HOST_DEVICE const BasicMotion<Real>& best() const { return best_; }
  GPUDIST_HOST_DEVICE Real cost() const { return cost_; }
  /// The share by which the next step should raise the cost.
  GPUDIST_HOST_DEVICE Real promise() const { return promise_; }

  GPUDIST_HOST_DEVICE void report(const Slope<Real>& slope) {
    const Step gradient = gradient_of(slope);
    const bool is_sound = slope.cost > 0 && std::isfinite(slope.cost + dot(gradient, gradient));
    if (is_sound && cost_ > 0) learn(gradient);
    if (is_sound && slope.cost > cost_) {
      best_ = probe_;
      cost_ = slope.cost;
      gradient_ = gradient;
      reach_ = std::max(reach_, Real{1.5} * std::sqrt(dot(step_, step_)));
    } else {
      reach_ = std::sqrt(dot(step_, step_)) / 2;
    }
    aim();
  }

 private:
  static constexpr int kSize = gradient_columns(kDimensions);
  static constexpr int kTurns = kSize - kDimensions;
  using Step = std::array<Real, kSize>;

  GPUDIST_HOST_DEVICE static Real dot(const Step& u, const Step& v) {
    Real sum = 0;
    for (int i = 0; i < kSize; ++i) sum += u[i] * v[i];
    return sum;
  }

  GPUDIST_HOST_DEVICE Step gradient_of(const Slope<Real>& slope) const {
    Step scaled{};
    for (int i = 0; i < kTurns; ++i) {
      scaled[i] = slope.torque[3 - kTurns + i] / slope.cost * turn_unit_;
    }
    for (int i = 0; i < kDimensions; ++i) scaled[kTurns + i] = slope.force[i] / slope.cost * width_;
    return scaled;
  }

  GPUDIST_HOST_DEVICE Step newton(const Step& gradient) const {
    Step step{};
    for (int i = 0; i < kSize; ++i) {
      for (int j = 0; j < kSize; ++j) step[i] += inverse_hessian_[i * kSize + j] * gradient[j];
    }
    return step;
  }

  /// A refused step teaches as much as an accepted one.
  GPUDIST_HOST_DEVICE void learn(const Step& gradient) {
    Step fall{};
    for (int i = 0; i < kSize; ++i) fall[i] = gradient_[i] - gradient[i];
    const Real bend = dot(step_, fall);
    // On a slope that does not level off, stride longer.
    if (!(bend > Real{1e-4} * dot(step_, step_))) {
      for (Real& entry : inverse_hessian_) entry *= 2;
      return;
    }
    const Step expected = newton(fall);
    const Real along = 1 + dot(fall, expected) / bend;
    for (int i = 0; i < kSize; ++i) {
      for (int j = 0; j < kSize; ++j) {
        inverse_hessian_[i * kSize + j] +=
            (along * step_[i] * step_[j] - step_[i] * expected[j] - expected[i] * step_[j]) / bend;
      }
    }
  }

  GPUDIST_HOST_DEVICE void aim() {
    step_ = newton(gradient_);
    const Real length = std::sqrt(dot(step_, step_));
    const Real share = length > reach_ ? reach_ / length : 1;
    for (Real& part : step_) part *= share;
    promise_ = dot(step_, gradient_) * (1 - share / 2);
    std::array<Real, 3> turn{};
    for (int i = 0; i < kTurns; ++i) turn[3 - kTurns + i] = step_[i] * turn_unit_;
    probe_ = BasicMotion<Real>::turning(turn) * best_;
    probe_.shift = best_.shift;
    for (int i = 0; i < kDimensions; ++i) probe_.shift[i] += step_[kTurns + i] * width_;
  }

  BasicMotion<Real> best_;
  BasicMotion<Real> probe_;
  Real width_;
  Real turn_unit_;
  Real cost_ = 0;
  Real promise_ = 0;
  Real reach_ = 1.5;
  Step gradient_{};
  Step step_{};
  std::array<Real, std::size_t{kSize} * kSize> inverse_hessian_;
};

}  // namespace gpudist::registration
