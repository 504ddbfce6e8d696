#pragma once

// What the driver asks of a back end: sums of terms, for pairs of sets under poses.

#include "gpudist/problems/overlap.hpp"
#include "overlap/arrangement.hpp"

namespace gpudist::overlap {

/// One sum, in *units* of one tile of a against one run of b's tiles. Its units depend on the two
/// sets' sizes alone and are added in order, so its bits do not depend on its company.
///
/// Kernels scale lengths and variances so that every term is 2^-q, times 1 / sqrt(det S) or not.
struct Task {
  Pose pose;
  int a = 0;
  int b = 0;
  int runs = 0;
  int run_tiles = 0;
  Index first_unit = 0;
  Index units = 0;
  double reach =
      kInfinity;            ///< boxes are skipped when gap^2 > reach * (the sum of their variances)
  double length_scale = 1;  ///< a power of two
  double variance_scale = 1;

  /// Whether a point in a's box may be within reach of one in b's box, once that is moved.
  template <int kDimensions>
  GPUDIST_HOST_DEVICE bool may_reach(const Box& box_a, const Box& box_b) const {
    double squared_gap = 0;
    for (int i = 0; i < kDimensions; ++i) {
      double centre = pose.shift[i];
      double widths = box_a.width(i);
      for (int j = 0; j < kDimensions; ++j) {
        centre += pose.rotation[i][j] * box_b.centre(j);
        widths += std::abs(pose.rotation[i][j]) * box_b.width(j);
      }
      const double rounding = 1e-15 * (std::abs(centre) + widths);
      const double gap = std::max(std::abs(centre - box_a.centre(i)) - widths / 2 - rounding, 0.0);
      squared_gap += gap * gap;
    }
    return squared_gap <= reach * (box_a.most_variance + box_b.most_variance);
  }
};

/// Which kernel a task needs.
struct Variant {
  Precision precision = Precision::float64;
  int dimensions = 2;
  Spread spread = Spread::isotropic;  ///< of the sum of two covariances
  bool weighted = false;              ///< by 1 / sqrt(det S)
  bool gradient = false;

  /// The sums of a task: the cost, then the gradient.
  GPUDIST_HOST_DEVICE constexpr int columns() const {
    return 1 + (gradient ? gradient_columns(dimensions) : 0);
  }
  auto operator<=>(const Variant&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A Variant as a type. In a *wide* tile, float32 coordinates carry their rounding errors along.
template <class ScalarType, int kDims, Spread kSpreadOfSum, bool kHasWeight, bool kHasGradient,
          bool kIsWide = false>
struct Kind {
  using Scalar = ScalarType;
  using Wide = Kind<Scalar, kDims, kSpreadOfSum, kHasWeight, kHasGradient, true>;
  static constexpr bool kSingle = sizeof(Scalar) == sizeof(float);
  static constexpr int kDimensions = kDims;
  static constexpr Spread kSpread = kSpreadOfSum;
  static constexpr bool kWeighted = kHasWeight;
  static constexpr bool kGradient = kHasGradient;
  static constexpr bool kWide = kIsWide;
  static constexpr int kVariances = kept_variances(kSpread, kDimensions);
  static constexpr int kColumns = 1 + (kGradient ? gradient_columns(kDimensions) : 0);
};

/// Returns `use(Kind{})` for the Kind of a variant. Gradients turn covariances, so they have no
/// per-axis kernel.
template <class Use>
auto with_kind(const Variant& variant, Use use) {
  const auto by_spread = [&]<class Scalar, int kDimensions, bool kWeighted>() {
    if (variant.spread == Spread::isotropic) {
      return variant.gradient
                 ? use(Kind<Scalar, kDimensions, Spread::isotropic, kWeighted, true>{})
                 : use(Kind<Scalar, kDimensions, Spread::isotropic, kWeighted, false>{});
    }
    if (variant.gradient) return use(Kind<Scalar, kDimensions, Spread::full, kWeighted, true>{});
    return variant.spread == Spread::full
               ? use(Kind<Scalar, kDimensions, Spread::full, kWeighted, false>{})
               : use(Kind<Scalar, kDimensions, Spread::per_axis, kWeighted, false>{});
  };
  const auto by_shape = [&]<class Scalar>() {
    if (variant.dimensions == 2) {
      return variant.weighted ? by_spread.template operator()<Scalar, 2, true>()
                              : by_spread.template operator()<Scalar, 2, false>();
    }
    return variant.weighted ? by_spread.template operator()<Scalar, 3, true>()
                            : by_spread.template operator()<Scalar, 3, false>();
  };
  return variant.precision == Precision::float64 ? by_shape.template operator()<double>()
                                                 : by_shape.template operator()<float>();
}

}  // namespace gpudist::overlap
