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

/// Each lane keeps one partial sum of measure(). Many loads start before the first is used.
template <class T>
__device__ double team_measure(const Ranking& ranking, const T* a, const T* b) {
  constexpr int kLoads = sizeof(T) == 4 ? 16 : 8;
  const auto columns = static_cast<int>(ranking.format.columns);
  const bool is_dot = ranking.format.metric == Metric::dot;
  double sum = 0;
  for (int first = lane_in_team(); first < columns; first += kLoads * kTeamThreads) {
    T x[kLoads], y[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const bool exists = first + i * kTeamThreads < columns;
      x[i] = exists ? a[first + i * kTeamThreads] : T{};
      y[i] = exists ? b[first + i * kTeamThreads] : T{};
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int column = first + i * kTeamThreads;
      if (column >= columns) break;
      const auto p = static_cast<double>(x[i]);
      const auto q = static_cast<double>(y[i]);
      const double difference = unfused_sum(p, -q);
      double term = unfused_product(is_dot ? -p : difference, is_dot ? q : difference);
      if (ranking.weights != nullptr) term = unfused_product(ranking.weights[column], term);
      sum = unfused_sum(sum, term);
    }
  }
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

/// Every lane of the team gets it.
__device__ inline double team_distance(const Ranking& ranking, const std::uint8_t* query,
                                       const std::uint8_t* train) {
  if (ranking.format.metric == Metric::hamming) {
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
