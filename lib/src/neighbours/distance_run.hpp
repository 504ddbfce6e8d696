#pragma once

// What pairwise and knn share.

#include <optional>
#include <string>
#include <vector>

#include "neighbours/distance_metric.hpp"
#include "neighbours/distance_stream.hpp"
#include "job/run.hpp"
#include "progress_bar.hpp"
#include "table_options.hpp"

namespace gpudist {

struct DistanceOptions {
  MatrixOptions input;
  MetricOptions metric;
  std::optional<ScalarType> precision;
  JobOptions job;

  /// Ends under the heading "Output", to which the subcommand may add.
  void declare(Subcommand& subcommand, const std::string& default_precision);
};

/// One run: the checked inputs and metric, and later the back end.
class DistanceRun {
 public:
  enum class Kind { pairwise, knn };

  DistanceRun(Kind kind, const DistanceOptions& options);

  Job& job() { return job_; }
  const io::NumberRows& rows() const { return metric_.rows; }
  bool is_bits() const { return metric_.is_bits(); }
  bool has_float64_input() const;
  /// Whether the metric depends on all the rows.
  bool has_statistics() const;
  /// Refuses `option` unless one matrix is both sides.
  void require_one_matrix(const std::string& option) const;

  /// Starts the output, and records the metric in it. CSV will have `lines` lines.
  void open_output(const std::vector<std::string>& header, double lines);

  /// Call after open_output(). This shard does `queries`, which give `done` of the `rows` rows that
  /// the whole job's datasets have.
  void take(Range queries, Range done, Index rows);
  /// The row of this shard's datasets that is `row` in the whole job's.
  Index own_row(Index row) const { return row - done_.first; }

  /// Chooses the back end for the whole job's `pairs` pairs, and makes the passes that must precede
  /// the search. The statistics of a `condensed` job count its one matrix once, as pdist's do.
  DistanceJob start(double pairs, bool condensed = false);
  BackEnd& back_end() { return *back_end_; }
  /// For PairwiseBlock and KnnBlock.
  template <class Problem>
  Solver<Problem> solver();

  /// Call before writing a pass.
  void wipe_progress() { bar_->wipe(); }
  void note_undefined(Index query, Index train);
  void finish(const std::string& summary);

 private:
  template <class Problem>
  Timings solve(const Problem& problem);
  RowSource prepared(const RowSource& stored, const std::string& name);

  Kind kind_;
  const DistanceOptions& options_;
  Job job_;
  io::DistanceSets input_;
  DistanceMetric metric_;
  Range queries_, done_;
  double share_of_work_ = 1;
  std::optional<ProgressBar> bar_;
  std::optional<BackEnd> back_end_;
  std::string undefined_;  ///< where the first NaN was seen
};

}  // namespace gpudist
