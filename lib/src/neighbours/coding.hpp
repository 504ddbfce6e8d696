#pragma once

// How rows become the operands of a fast product, on either back end. docs/exactness.md has the
// proofs.
//
// Every row x gets a *code* X and a *base*, such that for any query and training row
//     measure >= unit * (base(q) + base(t) - 2 Q.T),
// with equality unless the codes are rounded. A scan computes the *score*, which is
// gain * (2 Q.T - base(t)), as a multiple of the product plus the training row's *bias*.

#include <bit>
#include <climits>
#include <vector>

#include "neighbours/ranking.hpp"

namespace gpudist {

/// What a coded row is made of. All but bits are signed.
enum class Code { bits, bytes, shorts, halves, floats };

template <Code kCode>
using CodeElement =
    std::tuple_element_t<static_cast<int>(kCode),
                         std::tuple<std::uint8_t, std::int8_t, std::int16_t, Float16, float>>;

/// Its scores are float32. Those of the others are int32.
constexpr bool is_float(Code code) { return code >= Code::halves; }

/// For each column; one of bits has eight.
constexpr Index bytes_of(Code code) {
  return code == Code::floats ? 4 : code > Code::bytes ? 2 : 1;
}

/// A product of longer rows of bytes could overflow a score.
inline constexpr Index kMostByteColumns = 16 * kKiB;

/// What a ratio of bits falls with.
enum class BitOrder {
  differing,  ///< it rises with the bits that differ
  shared,     ///< the bits that both rows have
  share       ///< those, as a share of all that are set in the two
};

struct RowTerms {
  double base = 0;     ///< NaN if the row holds NaN
  double stretch = 1;  ///< a factor of the query's own, which changes no ranking by products
  float slack = 0;     ///< what the base leaves for rounding
  /// Whether the line above, with twice both rows' slacks added, fails to bound measures from
  /// above.
  bool is_loose = false;
};

/// Over the columns of a row. `excess` is what clamping took away.
struct RowSums {
  double squares = 0, error_squares = 0, excess = 0, total = 0;
};

struct Coding {
  Metric metric = Metric::l2;
  Code code = Code::bytes;
  Index columns = 0;
  bool is_rounded = false;
  BitOrder order = BitOrder::differing;
  double gain = 1;  ///< a power of two, from 1/2 on
  /// No 2 Q.T is larger, for codes of integers.
  double largest_product = 0;

  // A value *in the frame* is (value - centre) * scale * root_weight. It is clamped and rounded.
  const double* centre = nullptr;
  const double* root_weights = nullptr;  ///< null if all are 1
  double scale = 1;
  double lowest = 0, highest = 0;
  /// Clamping brings no two rows farther apart, so a lower bound on L2 need not count it as an
  /// error.
  bool forgives_clamping = false;
  double offset = 0;  ///< the centre of unsigned bytes that are not rounded

  // Any values give true bounds, and these tight ones.
  double error_share = 1;  ///< the length of a typical row's error, over its own
  double typical_length = 1;
  double typical_slack = 0;

  GPUDIST_HOST_DEVICE int multiplier() const { return static_cast<int>(2 * gain); }
  /// Whether queries may have a stretch.
  GPUDIST_HOST_DEVICE bool stretches() const { return is_rounded && metric == Metric::dot; }

  /// For a query whose values in the frame have this largest size and this sum of squares.
  GPUDIST_HOST_DEVICE double stretch_for(double largest, double squares) const {
    const double stretch = fmin(highest / largest, typical_length / std::sqrt(squares));
    return stretch > 1e-100 && stretch < 1e100 ? stretch : 1;
  }

  /// Codes a value in the frame, and adds to the parts of RowSums.
  template <Code kCode>
  GPUDIST_HOST_DEVICE CodeElement<kCode> round(double value, double& squares, double& error_squares,
                                               double& excess, double& total) const {
    const double below = value < highest ? value : highest;
    const double inside = below > lowest ? below : lowest;
    const double kept = forgives_clamping ? inside : value;
    CodeElement<kCode> coded;
    double error = kept;
    if constexpr (is_float(kCode)) {
      coded = rounded_to<CodeElement<kCode>>(inside);
      error -= static_cast<double>(coded);
    } else {
      // Doubles this large are whole numbers, which lie in their lowest bits.
      constexpr double kRounder = 0x1.8p52;
      const double shifted = inside + kRounder;
      coded = static_cast<CodeElement<kCode>>(std::bit_cast<Index>(shifted));
      error -= shifted - kRounder;
    }
    squares += kept * kept;
    error_squares += error * error;
    excess += std::abs(value - inside);
    total += kept;
    return coded;
  }

  /// Whether a row must be coded as zeros after all, lest a product overflow.
  GPUDIST_HOST_DEVICE bool is_too_long(const RowSums& sums) const {
    const double length = std::sqrt(sums.squares) + std::sqrt(sums.error_squares);
    return code == Code::shorts && is_rounded && !(2 * length * length <= largest_product);
  }

  GPUDIST_HOST_DEVICE RowTerms terms_of_bits(int count) const {
    return {order == BitOrder::shared ? 0.0 : count};
  }

  GPUDIST_HOST_DEVICE RowTerms terms_of(const RowSums& sums) const {
    if (!is_rounded) {
      return {metric == Metric::l2
                  ? sums.squares
                  : -offset * (2 * sums.total + offset * static_cast<double>(columns))};
    }
    if (std::isnan(sums.excess)) return {.base = NAN, .is_loose = true};
    const double length = std::sqrt(sums.squares) + std::sqrt(sums.error_squares);
    const double summing = is_float(code) ? static_cast<double>(columns + 16) * 0x1p-22 : 0;
    const double slack =
        1.01 * ((error_share + summing) * length * length + sums.error_squares / error_share) +
        0x1p-60;
    const bool is_clamped = sums.excess > 0;
    // Such a row has no useful bound, and is always measured.
    if (!(slack < 1e30) || is_too_long(sums) ||
        (is_clamped && is_float(code) && !forgives_clamping)) {
      return {.base = -HUGE_VAL, .is_loose = true};
    }
    const double base = (metric == Metric::l2 ? sums.squares : 0) - slack;
    return {.base = base,
            .slack = static_cast<float>(slack),
            .is_loose = (is_clamped && forgives_clamping) ||
                        (!is_float(code) && std::abs(base) >= 2 * largest_product)};
  }

  /// The bits of a score. It is rounded up, and a row that holds NaN gets the lowest.
  GPUDIST_HOST_DEVICE int bias_of(const RowTerms& terms) const {
    const double bias = std::isnan(terms.base) ? -HUGE_VAL : -terms.base;
    if (is_float(code)) {
      const double raised = gain * bias * (bias > 0 ? 1 + 0x1p-23 : 1 - 0x1p-23);
      return std::bit_cast<int>(static_cast<float>(raised));
    }
    const double reach = 2 * largest_product;
    return static_cast<int>(std::ceil(gain * fmax(-reach, fmin(bias, reach))));
  }
};

/// A coding, and the arrays that it refers to.
class Frame {
 public:
  /// A sample needs no more rows.
  static constexpr Index kSampleRows = 48;

  enum class Use {
    on_cpu,  ///< products start from the bias
    sieves,  ///< only lower bounds matter
    keys     ///< upper bounds matter too, and scores lose their low bits
  };

  /// `sample` has some training rows, if is_rounded().
  Frame(const Ranking& ranking, Code code, DescriptorRows sample, Use use);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  static bool is_rounded(const DescriptorFormat& format) {
    return format.metric != Metric::hamming &&
           (is_float(format.type) || format.columns > kMostByteColumns);
  }

  const Coding& coding() const { return coding_; }

 private:
  void fit(ScalarType type, DescriptorRows sample, double headroom);

  Coding coding_;
  std::vector<double> centre_, root_weights_;
};

}  // namespace gpudist
