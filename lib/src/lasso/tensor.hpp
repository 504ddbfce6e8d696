#pragma once

#include <array>
#include <atomic>

#include "core/uninitialised.hpp"
#include "lasso/output.hpp"
#include "runtime/driver.hpp"

namespace gpudist {

/// The memory of the tiles. It passes from one tensor to the next, since fresh memory costs a page
/// fault for each page.
class TileMemory {
 public:
  /// Good until the next call. `most` bounds what is kept from earlier calls.
  std::uint8_t* take(Index bytes, Index most);

 private:
  Uninitialised<std::uint8_t> memory_;
};

/// The work on one tensor, whose tiles go from the file through a back end to the outputs.
class TensorRun {
 public:
  TensorRun(const LassoOptions& options, const io::Model& model, const Chosen& choice,
            Timings& timings);

  const GroupLasso& problem() const { return problem_; }
  /// The memory of the groups and the smallest tile.
  Index least_bytes() const;
  /// Counted for `prox` only.
  Index changed_weights() const { return changed_weights_; }

  /// Returns the penalty. `labels` name the groups, if a file does.
  double run(BackEnd& back_end, Index memory_limit, std::span<const Index> labels,
             TileMemory& memory, LassoOutput& output);

 private:
  enum Buffer { kWeights, kNewWeights, kLabels, kBroadcast, kGradient, kBuffers };

  Index element_bytes(int buffer) const;
  Index row_bytes() const;
  Index untiled_bytes() const;
  void lay_out(TileMemory& memory, Index memory_limit);
  void reach_device(BackEnd& back_end, Index memory_limit, LassoTiles& tiles, LassoResult& result);
  LassoInput read(Index first_row, Index rows, int threads);
  void note_shrinkage(Index first_row, Index rows);
  [[noreturn]] void refuse_values();

  const LassoOptions& options_;
  const io::Model& model_;
  const Chosen& choice_;
  const io::Tensor& tensor_;
  Timings& timings_;
  GroupLasso problem_;
  Index tile_rows_ = 0;
  RowSource source_;
  std::array<std::uint8_t*, kBuffers> buffers_{};
  GroupResults results_;
  std::vector<bool> silent_;  ///< for each output, if it has companions: whether its row is zeroed
  Index changed_weights_ = 0;
  Index rows_seen_ = 0;
  bool is_counting_ = false;  ///< whether the rows being read are new to the report
  std::atomic<Index> zeros_ = 0;
  std::optional<BlockReader> device_weights_, device_labels_;
  std::array<std::shared_ptr<std::uint8_t>, kBuffers> device_results_;
};

}  // namespace gpudist
