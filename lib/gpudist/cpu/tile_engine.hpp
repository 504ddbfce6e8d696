#pragma once

#include <vector>

#include "gpudist/cpu/tile_kernel.hpp"
#include "gpudist/problems/distances.hpp"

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

  /// Runs the reductions, on at most kTileQueries x kTileRows pairs.
  void reduce(PreparedRows query, PreparedRows train);
  /// One query's distances in that tile. They last until the next call.
  const T* distances(Index query);

 private:
  struct Machine {
    LaneProgram program;
    std::vector<T*> slots;
  };

  /// Zeroed, and aligned for any vector.
  T* allocate(Index count);
  Machine load(const metrics::Tree& tree, std::optional<metrics::Fold> fold);
  template <class Stored>
  void pack(PreparedRows query, PreparedRows train, metrics::Columns columns);
  void fold_general(Machine& term, metrics::Fold fold, const TileRun<T>& run, T* results);
  T* results_of(std::size_t reduction) const {
    return results_ + reduction * kTileQueries * kTileRows;
  }

  const metrics::Plan& plan_;
  TileKernels<T> kernels_;
  std::vector<std::vector<T>> memory_;
  T* x_;
  T* y_;
  T* w_;
  T* results_;  ///< reductions x kTileQueries x kTileRows
  std::vector<Machine> terms_;
  Machine final_;
  Index rows_ = 0;
};

}  // namespace gpudist::cpu
