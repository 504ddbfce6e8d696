#pragma once

// Exact distances between stored rows, each by a team of lanes.

#include "kernels/device/warp.cuh"
#include "neighbours/ranking.hpp"

namespace gpudist::cuda::scan {

static_assert(kTeamThreads == kPartialSums);

/// Calls `use` with `rows` as a pointer to their elements.
template <class Use>
__device__ auto with_elements(ScalarType type, const std::uint8_t* rows, Use use) {
  if (type == ScalarType::float32) return use(reinterpret_cast<const float*>(rows));
  if (type == ScalarType::float16) return use(reinterpret_cast<const Float16*>(rows));
  if (type == ScalarType::float64) return use(reinterpret_cast<const double*>(rows));
  if (type == ScalarType::int8) return use(reinterpret_cast<const std::int8_t*>(rows));
  return use(rows);
}

/// Adds this lane's next kCount columns to its partial sum. All loads start before the first is
/// used.
template <Metric kMetric, int kCount, class T>
__device__ void add_columns(double& sum, const T*& a, const T*& b) {
  T x[kCount], y[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) y[i] = __ldg(b + i * kTeamThreads);
#pragma unroll
  for (int i = 0; i < kCount; ++i) x[i] = __ldg(a + i * kTeamThreads);
#pragma unroll
  for (int i = 0; i < kCount; ++i) sum = measure_step(kMetric, sum, x[i], y[i]);
  a += kCount * kTeamThreads;
  b += kCount * kTeamThreads;
}

/// Returns how many columns it has added: all that fill its steps.
template <Metric kMetric, class T>
__device__ int add_most_columns(double& sum, const T* a, const T* b, int columns) {
  constexpr int kLong = 64 / sizeof(T);
  constexpr int kShort = kLong / 4;
  int done = 0;
#pragma unroll 1
  for (; done + kLong * kTeamThreads <= columns; done += kLong * kTeamThreads)
    add_columns<kMetric, kLong>(sum, a, b);
#pragma unroll 1
  for (; done + kShort * kTeamThreads <= columns; done += kShort * kTeamThreads)
    add_columns<kMetric, kShort>(sum, a, b);
  return done;
}

/// Each lane keeps one partial sum of measure().
template <class T>
__device__ double team_measure(const Ranking& ranking, const T* a, const T* b) {
  constexpr int kLineColumns = 128 / sizeof(T);
  const auto columns = static_cast<int>(ranking.format.columns);
  const int lane = lane_in_team();
  // Memory serves whole lines faster than the parts that a team loads.
#pragma unroll 1
  for (int first = lane * kLineColumns; first < min(columns, 32 * kLineColumns);
       first += kTeamThreads * kLineColumns)
    prefetch(b + first);
  double sum = 0;
  int done = 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (ranking.weights == nullptr) {
      done = ranking.format.metric == Metric::dot
                 ? add_most_columns<Metric::dot>(sum, a + lane, b + lane, columns)
                 : add_most_columns<Metric::l2>(sum, a + lane, b + lane, columns);
    }
  }
#pragma unroll 4
  for (int i = done + lane; i < columns; i += kTeamThreads)
    sum = unfused_sum(sum, ranking.term(i, static_cast<double>(a[i]), static_cast<double>(b[i])));
  return team_sum(sum);
}

template <class Word>
__device__ double team_ratio(const Ranking& ranking, const std::uint8_t* a, const std::uint8_t* b) {
  int differing = 0;
  int shared = 0;
#pragma unroll 4
  for (int i = lane_in_team(); i < ranking.format.columns / kBytesOf<Word>; i += kTeamThreads) {
    const Word x = reinterpret_cast<const Word*>(a)[i];
    const Word y = reinterpret_cast<const Word*>(b)[i];
    differing += __popc(x ^ y);
    shared += __popc(x & y);
  }
  return ranking.ratio(team_sum(differing), team_sum(shared), static_cast<double>(ranking.bits));
}

/// The whole warp calls it, and every lane gets that of its team.
template <bool kOfBits = false>
__device__ double team_distance(const Ranking& ranking, const std::uint8_t* query,
                                const std::uint8_t* train) {
  if constexpr (kOfBits) {
    const auto places =
        reinterpret_cast<std::uintptr_t>(query) | reinterpret_cast<std::uintptr_t>(train);
    return (places | ranking.format.columns) % 4 == 0
               ? team_ratio<unsigned>(ranking, query, train)
               : team_ratio<std::uint8_t>(ranking, query, train);
  }
  return with_elements(ranking.format.type, query, [&]<class T>(const T* a) {
    const auto* b = reinterpret_cast<const T*>(train);
    return ranking.distance(team_measure(ranking, a, b), a, b);
  });
}

}  // namespace gpudist::cuda::scan
