#pragma once

#include "gpudist/core/types.hpp"

namespace gpudist {

/// A query's best and second-best training rows, by (distance, lowest index). A missing one has
/// index -1, and its distance is never read, so memory filled with 0xFF is an empty result.
template <class Value>
struct TwoNearestBy {
  // Plain arrays, because device code cannot index a std::array.
  Index index[2] = {-1, -1};     // NOLINT(modernize-avoid-c-arrays)
  Value distance[2] = {-1, -1};  // NOLINT(modernize-avoid-c-arrays)

  /// Considers one more row. The outcome does not depend on the order of the offers.
  GPUDIST_HOST_DEVICE void offer(Index row, Value row_distance) {
    if (beats(0, row, row_distance)) {
      index[1] = index[0];
      distance[1] = distance[0];
      index[0] = row;
      distance[0] = row_distance;
    } else if (beats(1, row, row_distance)) {
      index[1] = row;
      distance[1] = row_distance;
    }
  }

  /// Considers the result over other rows, whose numbering starts at `first_row`.
  GPUDIST_HOST_DEVICE void merge(const TwoNearestBy& other, Index first_row) {
    for (int rank = 0; rank < 2; ++rank) {
      if (other.index[rank] >= 0) offer(first_row + other.index[rank], other.distance[rank]);
    }
  }

  bool operator==(const TwoNearestBy&) const = default;

 private:
  GPUDIST_HOST_DEVICE bool beats(int rank, Index row, Value row_distance) const {
    return index[rank] < 0 || row_distance < distance[rank] ||
           (row_distance == distance[rank] && row < index[rank]);
  }
};

/// By the number of differing bits.
using TwoNearest = TwoNearestBy<std::int32_t>;
/// By a Metric's measure, which may be negative.
using TwoMeasured = TwoNearestBy<double>;

/// Packed bits, one descriptor a row; `columns` counts bytes.
using BitRows = MatrixView<const std::uint8_t>;

/// Keeps a distance, with a few position bits below it, inside the kernels' 32-bit scores.
inline constexpr Index kMaxDescriptorBytes = kMiB;

/// For each query, find the two training rows that differ from it in the fewest bits.
struct HammingSearch {
  BitRows query;
  BitRows train;
};

/// Throws InputError unless the search is well formed and has room for `results` answers.
void validate(const HammingSearch& search, Index results);

}  // namespace gpudist
