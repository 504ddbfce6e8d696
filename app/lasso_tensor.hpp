#pragma once

#include "gpudist/core/uninitialised.hpp"
#include "lasso_output.hpp"

namespace gpudist::app {

/// The work on one tensor, whose tiles go from the file through a back end to the outputs.
class TensorRun {
 public:
  TensorRun(const LassoOptions& options, const io::Tensor& tensor, const TensorGroups& groups,
            const BackEnd& back_end, Timings& timings);

  const GroupLasso& problem() const { return problem_; }
  /// More than the memory limit if no tile is small enough for that.
  Index working_bytes() const { return scratch_bytes(problem_) + tile_rows_ * row_bytes(); }

  /// Returns the penalty. `labels` name the groups, if a file does.
  double run(BackEnd& back_end, std::span<const Index> labels, LassoOutput& output);

 private:
  Index row_bytes() const;
  UninitialisedBytes tile_of(ScalarType type, bool needed) const;
  LassoInput read(Index first_row, Index rows);
  [[noreturn]] void refuse_values();

  const LassoOptions& options_;
  const io::Tensor& tensor_;
  const TensorGroups& groups_;
  Timings& timings_;
  GroupLasso problem_;
  Index tile_rows_;
  RowSource source_;
  UninitialisedBytes weights_;
  UninitialisedBytes labels_;
  GroupResults results_;
  Index rows_seen_ = 0;
};

}  // namespace gpudist::app
