#pragma once

// What pairwise and knn share.

#include <optional>
#include <string>
#include <vector>

#include "gpudist/io/matrices/descriptors.hpp"
#include "gpudist/stream/distances.hpp"
#include "job.hpp"
#include "progress_bar.hpp"

namespace gpudist::app {

struct DistanceOptions {
  io::DescriptorSources sources;
  std::optional<std::string> metric;
  std::optional<io::Source> weights;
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
  /// As stored, or as packed bytes if is_bits().
  const io::NumberRows& rows() const { return rows_; }
  bool is_bits() const;
  bool has_float64_input() const;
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
  /// the search.
  stream::DistanceJob start(double pairs);
  BackEnd& back_end() { return *back_end_; }
  /// For Pairwise and Knn.
  template <class Problem>
  stream::Solver<Problem> solver();

  /// Call before writing a pass.
  void wipe_progress() { bar_->wipe(); }
  void note_undefined(Index query, Index train);
  void finish(const std::string& summary);

 private:
  void open_inputs();
  template <class Problem>
  Timings solve(const Problem& problem);
  RowSource prepared(const RowSource& stored, const std::string& name);

  Kind kind_;
  const DistanceOptions& options_;
  Job job_;
  io::DistanceSets input_;
  std::string metric_;
  io::NumberRows rows_;
  std::vector<double> weights_;
  metrics::Plan plan_;
  Range queries_, done_;
  double share_of_work_ = 1;
  std::optional<ProgressBar> bar_;
  std::optional<BackEnd> back_end_;
  std::string undefined_;  ///< where the first NaN was seen
};

}  // namespace gpudist::app
