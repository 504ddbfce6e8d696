#pragma once

// The scalar part of geometric verification, for both back ends. docs/verification.md gives the
// method. Compile its users without fused multiply-adds, so that all processors round alike.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "metrics/descriptors.hpp"

namespace gpudist::verification {

/// Samples are drawn, and floats are added, in groups of this many, whatever a back end's width.
inline constexpr int kGroup = 32;
inline constexpr int kRoundGroups = 8;
inline constexpr int kMostVoters = 1024;
inline constexpr int kCellBits = 12;

template <class T>
using Matrix = std::array<T, 9>;

/// Matches as four columns: x and y in image a, then in b. After `count` they start over, so that
/// a group can be loaded from any place.
struct Points {
  int count;
  std::array<std::array<float, kMostVoters + kGroup>, 4> columns;
};

/// What the threads that verify one pair share.
struct Workspace {
  Points voters;
  union {
    Points subset;
    std::array<std::uint32_t, 1 << kCellBits> owners;  ///< of the cells of an image
  };
  std::array<std::uint16_t, kMostVoters> places;
  std::array<bool, kMostVoters> is_outvoted;
  std::array<float, kMostVoters + kGroup> measures;  ///< of the voters
};

struct PairInput {
  const Match* matches;
  int count;
  std::array<const Keypoint*, 2> keypoints;

  GPUDIST_HOST_DEVICE Keypoint at(int match, int side) const {
    return keypoints[side][matches[match].rows[side]];
  }
};

/// Brings the keypoints of both images to about -1 to 1, by one scale.
struct Frame {
  std::array<float, 4> centre{};
  float scale = 1;

  GPUDIST_HOST_DEVICE float operator()(float value, int column) const {
    return (value - centre[column]) * scale;
  }
};

GPUDIST_HOST_DEVICE inline std::uint32_t mixed(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x7FEB352DU;
  bits = (bits ^ (bits >> 15)) * 0x846CA68BU;
  return bits ^ (bits >> 16);
}

struct Random {
  std::uint32_t state;

  GPUDIST_HOST_DEVICE int below(int bound) {
    return static_cast<int>(std::uint64_t{mixed(state += 0x9E3779B9U)} * bound >> 32);
  }
};

/// The natural logarithm to 1e-10, in arithmetic that every processor rounds alike.
GPUDIST_HOST_DEVICE inline double logarithm(double value) {
  int exponent = 0;
  const double mantissa = frexp(value, &exponent);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 19; odd > 0; odd -= 2) series = series * ratio * ratio + 2.0 / odd;
  return series * ratio + exponent * std::numbers::ln2;
}

GPUDIST_HOST_DEVICE inline double ways_to_choose(int count, int chosen) {
  double ways = 1;
  for (int i = 0; i < chosen; ++i) ways *= std::max(count - i, 0) / (i + 1.0);
  return ways;
}

/// Whether the `odds` are against luck if `agreeing` of `count` matches fit a model, if each does
/// so with the mean `chance`, and the model could be made to pass through any `free` of them.
GPUDIST_HOST_DEVICE inline bool is_beyond_luck(int agreeing, int count, double chance, int free,
                                               double odds) {
  // No search tries more models than this, refits included.
  constexpr double kMostModels = 1e7;
  const double hits = agreeing - free;
  const double tries = count - free;
  if (hits <= 0 || hits <= chance * tries) return false;
  // Chernoff's bound on the binomial tail.
  const double misses = tries - hits;
  const double surprise = hits * logarithm(hits / (tries * chance)) +
                          (misses > 0 ? misses * logarithm(misses / (tries * (1 - chance))) : 0);
  const double models = ways_to_choose(count, free);
  return surprise > logarithm(odds * (models < kMostModels ? models : kMostModels));
}

template <class T>
GPUDIST_HOST_DEVICE Matrix<T> cofactors(const Matrix<T>& m) {
  Matrix<T> found{};
  for (int i = 0; i < 9; ++i) {
    const auto at = [&](int down, int across) {
      return m[(i / 3 + down) % 3 * 3 + (i + across) % 3];
    };
    found[i] = at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
  }
  return found;
}

GPUDIST_HOST_DEVICE inline double inner(const Matrix<double>& a, const Matrix<double>& b) {
  double sum = 0;
  for (int i = 0; i < 9; ++i) sum += a[i] * b[i];
  return sum;
}

template <class To, class From>
GPUDIST_HOST_DEVICE Matrix<To> scaled(const Matrix<From>& m, double factor = 1) {
  Matrix<To> found{};
  for (int i = 0; i < 9; ++i) found[i] = static_cast<To>(m[i] * factor);
  return found;
}

GPUDIST_HOST_DEVICE inline Matrix<double> unit(const Matrix<double>& m) {
  return scaled<double>(m, 1 / sqrt(inner(m, m)));
}

/// Newton's steps to the nearest singular matrix, from close by.
GPUDIST_HOST_DEVICE inline Matrix<double> of_rank_two(Matrix<double> m) {
  for (int step = 0; step < 3; ++step) {
    const Matrix<double> slope = cofactors(m);
    const double length = inner(m, slope) / 3 / inner(slope, slope);
    for (int i = 0; i < 9; ++i) m[i] -= length * slope[i];
  }
  return m;
}

/// The lower triangle of J^T J, row by row, and then J^T r.
inline constexpr int kNormalSums = 54;

/// A Gauss-Newton step that keeps the model's length and, if it `is_singular`, its rank. As only
/// the step is solved for, the sums' rounding slows the search but does not limit it. NaN if
/// nothing determines the model.
GPUDIST_HOST_DEVICE inline Matrix<float> improved(const Matrix<float>& model, const float* sums,
                                                  bool is_singular) {
  constexpr double kDamping = 3e-7;
  const auto at = [](int row, int column) { return row * (row + 1) / 2 + column; };
  Matrix<double> m = scaled<double>(model);
  const Matrix<double> slope = is_singular ? unit(cofactors(m)) : Matrix<double>{};
  double trace = 0;
  for (int i = 0; i < 9; ++i) trace += sums[at(i, i)];
  // Cholesky's factor, with reciprocals on its diagonal. The last row comes out half solved.
  std::array<double, kNormalSums> factor{};
  for (int i = 0; i < 10; ++i) {
    for (int j = 0; j <= i && j < 9; ++j) {
      double sum = sums[at(i, j)];
      if (i < 9) sum += trace * (m[i] * m[j] + slope[i] * slope[j] + (i == j ? kDamping : 0));
      for (int k = 0; k < j; ++k) sum -= factor[at(i, k)] * factor[at(j, k)];
      factor[at(i, j)] = i == j ? 1 / sqrt(sum) : sum * factor[at(j, j)];
    }
  }
  for (int i = 8; i >= 0; --i) {
    const double step = factor[at(9, i)] * factor[at(i, i)];
    for (int j = 0; j < i; ++j) factor[at(9, j)] -= step * factor[at(i, j)];
    m[i] -= step;
  }
  return scaled<float>(unit(is_singular ? of_rank_two(m) : m));
}

/// A geometry, in the frame that it was found in.
struct Verdict {
  TwoView::Geometry geometry = TwoView::kNone;
  Matrix<float> model{};
  Frame frame;
  float reach = 0;  ///< the squared error of an inlier

  /// In pixels. A fundamental matrix has length 1, and a homography ends in 1 if it can.
  GPUDIST_HOST_DEVICE TwoView two_view(int inliers) const {
    const bool is_singular = geometry == TwoView::kFundamental;
    Matrix<double> m = is_singular ? of_rank_two(scaled<double>(model)) : scaled<double>(model);
    const double scale = frame.scale;
    const std::array<float, 4>& centre = frame.centre;
    for (int row = 0; row < 9; row += 3) {
      for (int i = 0; i < 2; ++i) m[row + 2] -= (m[row + i] *= scale) * centre[i];
    }
    for (int i = 0; i < 6; ++i) {
      if (is_singular) m[6 + i % 3] -= (m[i] *= scale) * centre[2 + i / 3];
      if (!is_singular) m[i] = m[i] / scale + m[6 + i % 3] * centre[2 + i / 3];
    }
    const double last = m[8];
    if (is_singular || last == 0) return {geometry, inliers, unit(m)};
    for (double& value : m) value /= last;
    return {geometry, inliers, m};
  }
};

}  // namespace gpudist::verification
