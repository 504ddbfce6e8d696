#pragma once

#include <vector>

#include "neighbours/cpu/lane_machine.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cpu {

/// Evaluates a plan on one tile after another, in float or double, on one thread.
template <class T>
class TileEngine {
 public:
  TileEngine(const metrics::Plan& plan, InstructionSet set);
  TileEngine(const TileEngine&) = delete;
  TileEngine& operator=(const TileEngine&) = delete;

  /// About what an engine allocates.
  static Index bytes(const metrics::Plan& plan);

  /// Runs the reductions, on at most kTileQueries x kTileRows pairs. Queries must not change while
  /// the engine lives.
  void reduce(PreparedRows query, PreparedRows train);
  /// One query's distances in that tile. They last until the next call.
  const T* distances(Index query);

 private:
  struct PackedQueries {
    const std::uint8_t* first_row = nullptr;
    Index rows = 0;
    metrics::Columns columns;

    bool operator==(const PackedQueries&) const = default;
  };

  template <class Stored>
  void pack(PreparedRows query, PreparedRows train, metrics::Columns columns);
  /// For a reduction that is a norm.
  template <class Stored>
  void take_roots(PreparedRows query, PreparedRows train, std::size_t index);
  T* results_of(std::size_t reduction) {
    return results_.data() + reduction * kTileQueries * kTileRows;
  }

  const metrics::Plan& plan_;
  TileKernels<T> kernels_;
  AlignedArray<T> x_;
  AlignedArray<T> y_;
  AlignedArray<T> w_;
  AlignedArray<T> results_;  ///< reductions x kTileQueries x kTileRows
  std::vector<LaneMachine<T>> terms_;
  LaneMachine<T> final_;
  PackedQueries packed_queries_;
  Index rows_ = 0;
};

}  // namespace gpudist::cpu
