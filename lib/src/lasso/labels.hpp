#pragma once

// Labels scatter a group over the matrix, so its squares arrive in no fixed order. They are summed
// as integers, which any order adds alike: a first sweep finds each group's largest magnitude, and
// a second writes each square, relative to that, in fixed point.

#include <array>
#include <bit>

#include "lasso/cells.hpp"

namespace gpudist::lasso {

/// A sum keeps 82 bits below the largest square's unit, and has room for 2^36 terms.
inline constexpr int kDigits = 3;
inline constexpr double kDigitBase = 0x1p28;
inline constexpr Index kMostLabelledWeights = Index{1} << 36;

struct LabelSum {
  std::uint64_t size;
  std::array<std::uint64_t, kDigits> digits;
};

/// The state of the two sweeps, which starts as zeros.
struct LabelSums {
  Index groups = 0;
  Index copies = 0;                ///< of each sum, so that threads seldom or never share one
  std::uint64_t* peaks = nullptr;  ///< the bits of each group's largest magnitude
  LabelSum* sums = nullptr;        ///< copies x groups
};

inline Index label_copies(Index groups) { return std::clamp<Index>(16 * kKiB / groups, 1, 1024); }

/// One sweep's work on one tile.
struct LabelJob {
  LassoInput input;
  ScalarType type = ScalarType::float32;
  Index count = 0;
  double l1 = 0;
  LabelSums state;
};

/// Magnitudes order as their bits do, with infinity and NaN on top.
GPUDIST_HOST_DEVICE inline std::uint64_t magnitude_bits(double value) {
  return std::bit_cast<std::uint64_t>(std::abs(value));
}

/// -1 for a weight in no group. One that is not finite must not go unnoticed, so it joins group 0.
GPUDIST_HOST_DEVICE inline Index group_of_label(std::int32_t label, Index groups, double weight) {
  if (label >= 0 && label < groups) return label;
  return std::isfinite(weight) ? -1 : 0;
}

/// The largest power of two up to the peak, or 0.
GPUDIST_HOST_DEVICE inline double unit_of(std::uint64_t peak) {
  const std::uint64_t exponent = peak >> 52 << 52;
  if (exponent != 0) return std::bit_cast<double>(exponent);
  while ((peak & (peak - 1)) != 0) peak &= peak - 1;
  return std::bit_cast<double>(peak);
}

GPUDIST_HOST_DEVICE inline LabelSum label_term(double weight, std::uint64_t peak) {
  LabelSum term{1, {}};
  const double relative = weight / unit_of(peak);
  // Under 1, unless the group is all zeros or is not finite.
  double rest = relative * relative / 4;
  if (!(rest < 1)) return term;
  for (std::uint64_t& digit : term.digits) {
    rest *= kDigitBase;
    const auto whole = static_cast<std::int32_t>(rest);
    digit = whole;
    rest -= whole;
  }
  return term;
}

GPUDIST_HOST_DEVICE inline void add_to(LabelSum& sum, const LabelSum& term) {
  sum.size += term.size;
  for (int place = 0; place < kDigits; ++place) sum.digits[place] += term.digits[place];
}

/// Ends the two sweeps for one group.
GPUDIST_HOST_DEVICE inline void finish_label(const LabelSums& state, Index group, double* norms,
                                             Index* sizes) {
  LabelSum total{};
  for (Index copy = 0; copy < state.copies; ++copy) {
    add_to(total, state.sums[copy * state.groups + group]);
  }
  double sum = 0;
  for (int place = kDigits - 1; place >= 0; --place) {
    sum = (sum + static_cast<double>(total.digits[place])) / kDigitBase;
  }
  // An infinite unit times a sum of 0 is NaN, as wanted.
  norms[group] = unit_of(state.peaks[group]) * std::sqrt(4 * sum);
  sizes[group] = static_cast<Index>(total.size);
}

}  // namespace gpudist::lasso
