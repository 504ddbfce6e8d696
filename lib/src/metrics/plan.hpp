#pragma once

// A metric as both back ends evaluate it:
//   1. The host turns each stored row into a *prepared row*, once, in float64.
//   2. Each reduction folds a term over some columns of two prepared rows.
//   3. A final tree combines the reductions' results.
// A back end needs steps 2 and 3 only.

#include <optional>
#include <vector>

#include "gpudist/core/types.hpp"
#include "metrics/tree.hpp"

namespace gpudist::metrics {

/// What is done to a range of a stored row. Where that is undefined, the range becomes all NaN.
enum class Preparation {
  none,
  nonzero,           ///< 1 for any value but 0
  bits,              ///< each byte becomes eight columns of 0 or 1
  degrees,           ///< brought to radians
  unit_length,       ///< times sqrt(w), then scaled to length 1
  centred,           ///< less its weighted mean, then as unit_length
  probability,       ///< scaled to sum 1
  root_probability,  ///< the square roots of that
  standardised,      ///< unchanged, but w is 1 / the column's variance
  whitened           ///< mapped so that all rows together have unit covariance
};

/// Columns `first` to `first + count - 1`.
struct Columns {
  Index first = 0;
  Index count = 0;

  bool operator==(const Columns&) const = default;
};

/// One stretch of the prepared row, and where it comes from.
struct Segment {
  Preparation preparation = Preparation::none;
  Columns stored;
  Columns prepared;
  std::vector<double> mean;      ///< for `whitened`: of each column
  std::vector<double> cholesky;  ///< and the covariance's lower factor, row-major
};

/// The terms that have precompiled kernels. With Reduction::weighted, the term is w times this.
enum class Form {
  general,
  absolute_difference,  ///< sum(abs(x - y))
  squared_difference,   ///< sum((x - y)^2)
  product               ///< sum(x * y)
};

enum class Fold { sum, largest };  ///< `largest` is NaN if any term is

struct Reduction {
  Fold fold = Fold::sum;
  Columns columns;  ///< of the prepared row; never empty
  Tree term;        ///< over x, y and w; complete whatever the form
  Form form = Form::general;
  bool weighted = false;  ///< whether the term holds w
  /// Set to p if the term is w |x - y|^p and the result is norm_from_sum() of the sum, in float64.
  std::optional<double> norm;

  bool operator==(const Reduction&) const = default;
};

/// Says that the whole metric is scale * s or scale * sqrt(s), where s is the only reduction, which
/// covers the whole prepared row and is not Form::general.
///
/// cosine and correlation are half the squared difference of rows of length 1, weighted or not,
/// which puts equal rows at exactly 0. Only a product has a scale that is not positive.
struct Plain {
  Form form = Form::squared_difference;
  bool weighted = false;
  bool root = false;
  double scale = 1;

  /// Then the metric is scale * rescaled_norm() where s underflows or overflows.
  bool is_euclidean() const { return root && form == Form::squared_difference; }
};

/// A metric of two rows of bits that is one quotient of counts, which packed rows give quickly.
struct BitRatio {
  /// The factor of each count.
  struct Sum {
    int differing = 0, shared = 0, bits = 0, constant = 0;
  } numerator, denominator;
  bool is_zero_if_equal = false;  ///< even where that is 0 / 0

  GPUDIST_HOST_DEVICE double operator()(double differing, double shared, double bits) const {
    const auto value = [&](const Sum& sum) {
      return sum.differing * differing + sum.shared * shared + (sum.bits * bits + sum.constant);
    };
    return value(numerator) / (is_zero_if_equal && differing == 0 ? 1 : value(denominator));
  }
};

inline constexpr Index kMaxReductions = 64;
/// A float32 sum meets the stated error if it is added up in runs of at most this many terms.
inline constexpr Index kRunColumns = 128;

struct Plan {
  ScalarType stored_type = ScalarType::float32;  ///< uint8, int8, float16, float32 or float64
  Index stored_columns = 0;
  std::vector<Segment> segments;
  std::vector<Columns> logical_columns;  ///< stored ones, that hamming or a boolean metric takes
  std::vector<Index> latitudes;          ///< stored columns, each followed by its longitude

  /// Of prepared rows: float32 where that holds them exactly, else float64; uint8 for a `ratio`.
  ScalarType type = ScalarType::float32;
  Index columns = 0;
  std::vector<double> weights;  ///< w of each prepared column; 1 where none is given
  std::vector<Reduction> reductions;
  Tree result;  ///< over Op::reduction

  std::optional<Plain> plain;
  /// Set if this is the whole metric. The only segment's columns are then packed, eight to a byte.
  std::optional<BitRatio> ratio;
  /// Whether a float32 result may be computed in float32 throughout, from prepared rows rounded to
  /// float32. If not, it is computed in float64 and rounded at the end.
  bool suits_float32 = false;

  Index row_bytes() const { return columns * bytes_of(type); }
  Index bits() const { return segments[0].prepared.count; }
};

/// Values of these magnitudes, and their differences, lie within 2^-40 to 2^40.
inline constexpr double kLeastModerate = 0x1p-17;
inline constexpr double kMostModerate = 0x1p39;

/// Whether float32 arithmetic keeps the stated error on rows whose values are 0 or moderate: it
/// does if no rounded values can cancel, and no product can leave the range.
bool suits_float32(const Plan& plan);

}  // namespace gpudist::metrics
