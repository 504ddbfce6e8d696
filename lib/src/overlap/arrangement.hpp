#pragma once

// How both back ends hold points. Each set is sorted along a Hilbert curve and cut into *tiles*;
// boxes around the tiles, around kFanOut of those and so on let a sum pass over what is far away.

#include <vector>

#include "overlap/summary.hpp"

namespace gpudist::overlap {

inline constexpr int kTilePoints = 32;
inline constexpr int kFanOutBits = 5;
inline constexpr int kFanOut = 1 << kFanOutBits;
inline constexpr int kLevels = 3;

/// The tiles under one box of a level.
GPUDIST_HOST_DEVICE constexpr int tiles_under(int level) { return 1 << (kFanOutBits * level); }

/// Sorts a set. Points far more uncertain than its typical one come last, so that they widen few
/// tiles.
struct Curve {
  static constexpr int kClassBits = 2;

  std::array<double, 3> origin{};
  double cells_per_unit = 0;
  int bits = 0;  ///< for each axis
  int typical_exponent = 0;

  /// For a set that is not empty.
  GPUDIST_HOST_DEVICE static Curve fit(const Summary& summary, int count, int dimensions) {
    // With the class and a million sets' numbers, a key then fits in 64 bits.
    constexpr int kMostCurveBits = 42;
    // Short keys sort sooner. A large set gets spare bits, lest a stray point make its cells
    // coarse.
    const int spare_bits = count <= 4096 ? 0 : count <= 131072 ? 2 : 8;
    const int axis_bits =
        std::min((exponent_of(count) + 1) / dimensions + spare_bits, kMostCurveBits / dimensions);
    return {summary.box.low,
            (1 << axis_bits) / std::max(summary.box.widest(), double{kSmallestVariance}), axis_bits,
            static_cast<int>(summary.exponent_sum / count)};
  }

  GPUDIST_HOST_DEVICE int key_bits(int dimensions) const { return kClassBits + dimensions * bits; }

  GPUDIST_HOST_DEVICE std::uint64_t key(const Point& point, int dimensions) const {
    // A class spans a factor of 64 in variance.
    const int wideness = (exponent_of(point.most_variance) - typical_exponent + 1) / 6;
    const std::uint64_t wide_class = std::clamp(wideness, 0, (1 << kClassBits) - 1);
    return wide_class << (dimensions * bits) |
           (dimensions == 2 ? along<2>(point) : along<3>(point));
  }

 private:
  /// Skilling's transform (Programming the Hilbert curve, 2004), one level of cells at a time.
  template <int kDimensions>
  GPUDIST_HOST_DEVICE std::uint64_t along(const Point& point) const {
    std::array<unsigned, kDimensions> cell{};
    for (int i = 0; i < kDimensions; ++i) {
      const auto unclamped = static_cast<unsigned>((point.at[i] - origin[i]) * cells_per_unit);
      cell[i] = std::min(unclamped, (1U << bits) - 1);
    }
    std::uint64_t position = 0;
    for (int level = bits - 1; level >= 0; --level) {
      const unsigned finer = (1U << level) - 1;
      for (int i = 0; i < kDimensions; ++i) {
        const unsigned bit = cell[i] >> level & 1U;
        position = position << 1 | ((position ^ bit) & 1U);
        const unsigned swapped = (cell[0] ^ cell[i]) & finer & (bit - 1);
        cell[0] ^= swapped | (finer & -bit);
        cell[i] ^= swapped;
      }
    }
    return position;
  }
};

/// Where one set is, among all sets of a job.
struct SetLayout {
  int input = 0;  ///< which of the job's inputs it comes from
  int count = 0;
  Index first_row = 0;  ///< in that input
  Index first_point = 0;
  std::array<int, kLevels> first_box{};
  Curve curve;

  GPUDIST_HOST_DEVICE int boxes(int level) const {
    return static_cast<int>(divide_up(count, Index{kTilePoints} * tiles_under(level)));
  }
  GPUDIST_HOST_DEVICE int tiles() const { return boxes(0); }
};

/// A view of the sorted points, in the back end's memory.
struct Arrangement {
  int dimensions = 2;
  int variances = 1;  ///< kept with each point, after its coordinates
  SetLayout* sets = nullptr;
  double* records = nullptr;
  std::array<Box*, kLevels> boxes{};

  GPUDIST_HOST_DEVICE double* record(Index point) const {
    return records + point * (dimensions + variances);
  }

  GPUDIST_HOST_DEVICE void store(Index index, const Point& point) const {
    double* out = record(index);
    for (int i = 0; i < 3; ++i) {
      if (i < dimensions) out[i] = point.at[i];
    }
    for (int i = 0; i < 6; ++i) {
      if (i < variances) out[dimensions + i] = point.covariance[i];
    }
  }
};

/// The host's knowledge of a job's sets: those of its first input, then those of its second.
struct Catalogue {
  std::vector<PointReader> inputs;
  std::vector<SetLayout> sets;
  std::vector<Summary> summaries;
  Index points = 0;
  std::array<int, kLevels> boxes{};
  int variances = 1;
  int key_bits = 0;  ///< of the longest key

  /// Lays out the sets. The back end then fills `summaries`, and calls plan_sorting.
  explicit Catalogue(std::vector<PointReader> readers);

  void summarise_on_host(int threads);

  /// Throws InputError for the first bad point. `fault` words it, given the input and the row.
  void plan_sorting(std::string (*fault)(const PointSets&, Index) = fault_of_point);

  int dimensions() const { return inputs[0].sets.dimensions; }
};

}  // namespace gpudist::overlap
