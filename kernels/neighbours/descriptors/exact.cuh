#pragma once

// Bounds on measures from a scan's keys, and exact measures of a group's rows.

#include "kernels/neighbours/descriptors/elements.cuh"
#include "kernels/neighbours/descriptors/keys.cuh"
#include "metrics/measure.hpp"

namespace gpudist::cuda::descriptors {

/// What one query's keys say about its measures.
class Bounds {
 public:
  __device__ Bounds(const PackedImages& packed, const RowTerms& query)
      : is_rounded_(packed.code == Code::halves),
        shift_(packed.score_shift),
        base_(query.base),
        unit_(packed.format.metric == Metric::dot ? 0.5 : 1) {
    if (!is_rounded_) return;
    unit_ /= packed.frame->scale * packed.frame->scale;
    slack_ = 2 * (query.slack + packed.frame->most_slack);
  }

  /// No row of this key's group, or of a group with a lower key, has a smaller measure. NaN if
  /// the query, or each of those rows, holds NaN.
  __device__ double below(int key) const {
    const double highest = score(key | kGroupMask);
    if (!is_rounded_) return unit_ * (base_ - highest);
    // The last term covers measures whose squares underflow.
    return unit_ * (base_ - highest - kRounding * fabs(highest)) - 1e-300;
  }

  /// Some row of this key's group has no larger a measure.
  __device__ double above(int key) const {
    const double lowest = score(key & ~kGroupMask);
    if (!is_rounded_) return unit_ * (base_ - lowest);
    return unit_ * (base_ - lowest + kRounding * fabs(lowest) + 1.01 * slack_) + 1e-300;
  }

 private:
  /// Of a score to float32.
  static constexpr double kRounding = 0x1p-22;

  __device__ double score(int key) const {
    if (!is_rounded_) return key >> shift_;
    // An infinite score becomes NaN when its low bits are set.
    return fminf(__int_as_float(ordered(key)), INFINITY);
  }

  bool is_rounded_;
  int shift_;
  double base_;
  double unit_;
  double slack_ = 0;
};

/// The measure between a query and this lane's row, from codes that are exact.
__device__ inline double measure_codes(const PackedImages& packed, const OpenSearch& open,
                                       int query_row, int row) {
  constexpr int kStride = PackedImages::kPieceStride / sizeof(uint4);
  const auto* a = reinterpret_cast<const uint4*>(packed.pieces(Place::of(open.query, query_row)));
  const auto* b = reinterpret_cast<const uint4*>(packed.pieces(Place::of(open.train, row)));
  const double bases =
      packed.terms_of(open.query, query_row).base + packed.terms_of(open.train, row).base;
  unsigned product = 0;
#pragma unroll 4
  for (int piece = 0; piece < 2 * packed.steps; ++piece) {
    const uint4 x = a[piece * kStride];
    const uint4 y = b[piece * kStride];
    if (packed.code == Code::bits) {
      product += __popc(x.x & y.x) + __popc(x.y & y.y) + __popc(x.z & y.z) + __popc(x.w & y.w);
    } else {
      product = __dp4a(x.x, y.x, __dp4a(x.y, y.y, __dp4a(x.z, y.z, __dp4a(x.w, y.w, product))));
    }
  }
  return (bases - 2.0 * product) * (packed.format.metric == Metric::dot ? 0.5 : 1);
}

/// The measure between a query and row `first_row + lane`, by the steps of `measure`. Each eight
/// lanes share eight rows, and each lane keeps one partial sum of every one of them.
template <Metric kMetric, bool kWeighted = false, class T>
__device__ double measure_stored(const T* query, const T* train, int columns, int first_row,
                                 int last_row, const double* weights = nullptr) {
  const int part = lane_index() % kPartialSums;
  const int team_row = min(first_row + lane_index() - part, last_row);
  train += Index{team_row} * columns;
  int offsets[kPartialSums];
  for (int i = 0; i < kPartialSums; ++i) offsets[i] = min(i, last_row - team_row) * columns;
  double sums[kPartialSums] = {};
#pragma unroll 2
  for (int column = part; column < columns; column += kPartialSums) {
    const auto value = static_cast<double>(query[column]);
#pragma unroll
    for (int i = 0; i < kPartialSums; ++i) {
      const auto other = static_cast<double>(train[offsets[i] + column]);
      sums[i] = kWeighted
                    ? unfused_sum(sums[i], unfused_product(weights[column],
                                                           measure_step(kMetric, 0, value, other)))
                    : measure_step(kMetric, sums[i], value, other);
    }
  }
  // The tree of measure_tree. At each level a lane keeps half of its rows, and hands over the rest.
#pragma unroll
  for (int lanes = kPartialSums / 2; lanes > 0; lanes /= 2) {
    const bool keeps_upper = (part & lanes) != 0;
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      const double given = keeps_upper ? sums[i] : sums[i + lanes];
      const double kept = keeps_upper ? sums[i + lanes] : sums[i];
      sums[i] = unfused_sum(kept, __shfl_xor_sync(kAllLanes, given, lanes));
    }
  }
  return sums[0];
}

/// The measure between a query and row `first_row + lane`; infinite if there is no such row.
template <bool kRounded>
__device__ double measure_group(const PackedImages& packed, const OpenSearch& open, int query_row,
                                int first_row) {
  const int row = first_row + lane_index();
  double measure = 0;
  if constexpr (kRounded) {
    measure = with_elements(packed.format.type, open.train.rows, [&]<class T>(const T* train) {
      const int columns = static_cast<int>(packed.format.columns);
      const T* query = reinterpret_cast<const T*>(open.query.rows) + Index{query_row} * columns;
      const int last_row = open.train.count - 1;
      return packed.format.metric == Metric::l2
                 ? measure_stored<Metric::l2>(query, train, columns, first_row, last_row)
                 : measure_stored<Metric::dot>(query, train, columns, first_row, last_row);
    });
  } else {
    measure = measure_codes(packed, open, query_row, row);
  }
  return row < open.train.count ? measure : INFINITY;
}

}  // namespace gpudist::cuda::descriptors
