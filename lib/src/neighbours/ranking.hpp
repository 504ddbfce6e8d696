#pragma once

// The metrics whose neighbours can be found without evaluating every pair: each rises with one sum
// over the columns, its *measure*, or is a ratio of counts of bits.

#include "metrics/measure.hpp"
#include "metrics/norm.hpp"
#include "neighbours/distances.hpp"

namespace gpudist {

/// The way from two rows to their distance, with the bits of direct_distance(), on either back end.
struct Ranking {
  /// One of negate, sqrt, multiply and divide.
  struct Step {
    metrics::Op op = metrics::Op::negate;
    double operand = 0;
  };

  DescriptorFormat format;
  const double* weights = nullptr;  ///< null if all are 1
  bool is_absolute = false;         ///< differences are not squared; only a tree takes that
  /// Taken together, they never turn a larger measure into a smaller distance.
  std::array<Step, 8> steps{};
  int step_count = 0;
  metrics::Plain plain;
  bool rescales = false;  ///< whether a sum may leave float64's range although its root does not
  double underflow = 1e-300;  ///< the most that a measure can lose by it
  // For Metric::hamming.
  metrics::BitRatio ratio{{.differing = 1}, {.constant = 1}};
  Index bits = 8 * format.columns;

  /// Empty for other metrics. It refers to the plan's weights.
  static std::optional<Ranking> of(const metrics::Plan& plan);

  /// What a column adds to its partial sum.
  GPUDIST_HOST_DEVICE double term(Index column, double a, double b) const {
    const double value = is_absolute ? std::abs(a - b) : measure_step(format.metric, 0, a, b);
    return weights != nullptr ? unfused_product(weights[column], value) : value;
  }

  /// Of two rows whose measure is known.
  template <class T>
  GPUDIST_HOST_DEVICE double distance(double measure, const T* a, const T* b) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (rescales && !metrics::is_safe_sum(measure))
        return plain.scale * metrics::rescaled_norm<T>(2, {a}, {b}, weights, format.columns);
    }
    return after_steps(measure);
  }

  /// No pair whose measure is at least this, but for underflow, is nearer.
  GPUDIST_HOST_DEVICE double least_distance(double measure) const {
    // A rescaled norm rounds otherwise than the root of a sum.
    if (rescales && measure > metrics::kMostSafeSum / 2) measure = metrics::kMostSafeSum / 2;
    if (rescales && measure < metrics::kLeastSafeSum) measure /= 2;
    measure -= underflow;
    return after_steps(format.metric != Metric::dot && measure < 0 ? 0 : measure);
  }

 private:
  GPUDIST_HOST_DEVICE double after_steps(double value) const {
    for (int i = 0; i < step_count; ++i) {
      const auto [op, operand] = steps[i];
      if (op == metrics::Op::negate) value = unfused_sum(0, -value);
      if (op == metrics::Op::sqrt) value = std::sqrt(value);
      if (op == metrics::Op::multiply) value = unfused_product(value, operand);
      if (op == metrics::Op::divide) value /= operand;
    }
    return value;
  }
};

/// A KnnBlock under a ranking.
struct RankedSearch {
  Ranking ranking;
  DescriptorRows query;
  DescriptorRows train;
  Index first_train = 0;
  MatrixView<Neighbour> nearest;
  Keeper* memo = nullptr;

  bool keeps_rows() const { return memo != nullptr; }
};

}  // namespace gpudist
