#pragma once

#include <optional>
#include <type_traits>

#include "gpudist/problems/hamming.hpp"
#include "metrics/distance.hpp"
#include "neighbours/exact_ratio.hpp"

namespace gpudist {

/// The tests that a nearest neighbour, at d1 with the runner-up at d2, must pass to be a match.
struct MatchRule {
  std::optional<double> threshold;     ///< d2 - d1 > threshold
  std::optional<UnitDecimal> ratio;    ///< d1 < ratio * d2; for hloc, d1 <= ratio * d2
  std::optional<double> max_distance;  ///< d1 <= max_distance
  bool mutual = false;                 ///< the reverse search picks this query, by the same tests
  Distance distance = Distance::euclidean;  ///< a search of bits takes this as Distance::hamming

  /// The rule as a search by `metric` applies it.
  GPUDIST_HOST_DEVICE MatchRule under(Metric metric) const {
    MatchRule rule = *this;
    if (metric == Metric::hamming && distance == Distance::euclidean) {
      rule.distance = Distance::hamming;
    }
    return rule;
  }

  /// Whether these measures pass the one-way tests, between images of these sizes. A missing d2
  /// counts as infinite, or for COLMAP as pi/2.
  ///
  /// A larger `best` or a smaller `second` never turns a failure into a pass. That holds for any
  /// finite `best` and any `second`, in either order, so bounds on them can reject a query.
  GPUDIST_HOST_DEVICE bool accepts(double best, std::optional<double> second, Index query_rows,
                                   Index train_rows) const {
    if (max_distance && !is_near_enough(best)) return false;
    if (!second && distance != Distance::colmap) return true;
    const double runner_up = second ? *second : 0;
    if (threshold && gap(best, runner_up) <= *threshold) return false;
    if (distance == Distance::hloc && (query_rows == 1 || train_rows == 1)) return true;
    return !ratio || passes_ratio(best, runner_up);
  }

  /// The nearest row if it passes the one-way tests, else -1.
  template <class Value>
  GPUDIST_HOST_DEVICE Index choose(const TwoNearestBy<Value>& nearest, Index query_rows,
                                   Index train_rows) const {
    if (nearest.index[0] < 0) return -1;
    const MatchRule rule = std::is_integral_v<Value> ? under(Metric::hamming) : *this;
    const double best = nearest.distance[0];
    const bool passes = nearest.index[1] < 0
                            ? rule.accepts(best, std::nullopt, query_rows, train_rows)
                            : rule.accepts(best, nearest.distance[1], query_rows, train_rows);
    return passes ? nearest.index[0] : -1;
  }

 private:
  GPUDIST_HOST_DEVICE bool is_near_enough(double best) const {
    return distance_of(distance, best) <= *max_distance;
  }

  GPUDIST_HOST_DEVICE double gap(double best, double second) const {
    return unfused_sum(distance_of(distance, second), -distance_of(distance, best));
  }

  GPUDIST_HOST_DEVICE bool passes_ratio(double best, double second) const {
    if (distance == Distance::colmap) {
      return colmap_angle(best) < unfused_product(approximate(*ratio), colmap_angle(second));
    }
    if (distance == Distance::hloc) {
      return compare_with_ratio(hloc_squared_distance(best), *ratio, true,
                                hloc_squared_distance(second)) <= 0;
    }
    return compare_with_ratio(best, *ratio, distance == Distance::euclidean, second) < 0;
  }
};
static_assert(std::is_trivially_copyable_v<MatchRule>);

// The distance that match2nn gives for the best or the second-best row.
GPUDIST_HOST_DEVICE inline std::int32_t reported(const TwoNearest& nearest, int rank) {
  return nearest.distance[rank];
}
GPUDIST_HOST_DEVICE inline double reported(const TwoMeasured& nearest, int rank) {
  return nearest.index[rank] < 0 ? HUGE_VAL
                                 : distance_of(Distance::euclidean, nearest.distance[rank]);
}

/// hloc's mutual matcher, which applies only the tests given.
constexpr MatchRule hloc_rule(MatchRule tests) {
  tests.distance = Distance::hloc;
  tests.mutual = true;
  return tests;
}

/// COLMAP's mutual matcher, with its own constants for the tests not given.
constexpr MatchRule colmap_rule(MatchRule tests) {
  tests.distance = Distance::colmap;
  tests.mutual = true;
  tests.ratio = tests.ratio.value_or(UnitDecimal::of_units(UnitDecimal::kOne / 10 * 8));
  tests.max_distance = tests.max_distance.value_or(0.7);
  return tests;
}

/// Throws InputError unless the format is valid, and its metric is that of the rule's distance.
void validate(const DescriptorFormat& format, const MatchRule& rule);

}  // namespace gpudist
