#include "gpudist/problems/overlap.hpp"

#include "gpudist/core/error.hpp"
#include "overlap/summary.hpp"

namespace gpudist {

std::string fault_of_point(const PointSets& sets, Index row) {
  using overlap::Fault;
  const overlap::Point point = overlap::PointReader{sets}.at(row);
  switch (point.fault) {
    case Fault::none:
      return "";
    case Fault::coordinate:
      return std::isfinite(point.at[0] + point.at[1] + point.at[2])
                 ? concat("has a coordinate beyond ", kLargestCoordinate)
                 : "has a coordinate that is NaN or infinite";
    case Fault::not_finite:
      return "has an uncertainty that is NaN or infinite";
    case Fault::not_positive:
      return "has a zero or negative uncertainty";
    case Fault::out_of_range:
      return concat("has a sigma outside ", std::sqrt(kSmallestVariance), " to ",
                    std::sqrt(kLargestVariance));
    case Fault::asymmetric:
      return "has a covariance that is not symmetric";
    case Fault::singular:
      break;
  }
  return "has a covariance that is not positive definite";
}

void validate_shape(const PointSets& sets) {
  if (sets.dimensions != 2 && sets.dimensions != 3) {
    throw InputError("points have 2 or 3 coordinates, not ", sets.dimensions);
  }
  if (sets.count < 0 || (sets.count > 0 && sets.points == nullptr)) {
    throw InputError("a point set has a negative count, or a count but no points");
  }
  if (sets.count > kMostPoints || sets.sets() > kMostSets) {
    throw InputError("there are ", sets.count, " points in ", counted(sets.sets(), "set"),
                     ", and the limits are ", kMostPoints, " and ", kMostSets);
  }
  if (sets.offsets.empty()) return;
  if (sets.offsets.front() != 0 || sets.offsets.back() != sets.count) {
    throw InputError("offsets must run from 0 to the number of points, ", sets.count,
                     ", but they run from ", sets.offsets.front(), " to ", sets.offsets.back());
  }
  if (const auto drop = std::ranges::is_sorted_until(sets.offsets); drop != sets.offsets.end()) {
    throw InputError("offsets must not decrease, but row ", drop - sets.offsets.begin(), " does");
  }
}

void validate(const PointOverlaps& job) {
  validate_shape(job.a);
  validate_shape(job.b);
  if (job.a.dimensions != job.b.dimensions || job.a.spread != job.b.spread ||
      job.a.spread == Spread::per_axis || job.formula == Formula::gauss) {
    throw InputError(
        "derivatives by points need two sets of equal dimensions, both isotropic or both ",
        "with full covariances, and a formula other than gauss");
  }
}

}  // namespace gpudist
