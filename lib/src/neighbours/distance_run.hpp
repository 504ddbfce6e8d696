#pragma once

// What pairwise and knn share.

#include <array>
#include <atomic>

#include "job/run.hpp"
#include "neighbours/distance_metric.hpp"

namespace gpudist {

/// One run: the checked inputs and metric, and their prepared rows.
class DistanceRun : public Run {
 public:
  /// What a Knn and a Pairwise have in common.
  struct Fields {
    std::optional<Source> in, query, train;
    std::vector<std::optional<Source>> more_train;
    bool transpose = false;
    MetricOptions metric;
    std::optional<ScalarType> precision;

    template <class Job>
    explicit Fields(const Job& job)
        : in(job.in),
          query(job.query),
          train(job.train),
          more_train(job.more_train.begin(), job.more_train.end()),
          transpose(job.transpose),
          metric{job.metric, job.weights, job.packed, job.degrees},
          precision(job.precision) {}
  };

  /// With `known`, that stands for the training set, and the fields have only the queries.
  DistanceRun(const char* subcommand, Context& context, Fields fields, const Output& output,
              const io::MatrixSource* known = nullptr);

  /// Refuses `field` unless one matrix is both sides.
  void require_one_matrix(const std::string& field) const;

  /// Starts the output. This shard gives `done` of the `rows` rows that the whole job's datasets
  /// have, which in CSV are `lines` lines of `columns` fields.
  io::ResultWriter& open_result(Range done, Index rows, double lines, int columns);

  /// Refuses an output that has no room for so many lines, or for their entries in HDF5.
  void require_room(double lines, int columns);

  /// Makes the passes that must precede the search, and chooses the back end for the whole job's
  /// `pairs` pairs. The statistics of a `condensed` job count its one matrix once, as pdist's do.
  /// `precision` is that of a Pairwise.
  void start(double pairs, std::optional<ScalarType> precision, bool condensed = false);

  /// The queries (0) or the training rows (1), prepared.
  RowSource prepared(std::size_t side);

  void note_undefined(Index query, Index train);
  Result finish(const std::string& what);

  io::DistanceSets input;
  DistanceMetric metric;

 private:
  bool is_known_;
  double share_of_work_ = 1;
  std::array<std::atomic<Index>, 2> undefined_rows_{INT64_MAX,
                                                    INT64_MAX};  ///< the first of each side
  std::string undefined_pair_;
};

}  // namespace gpudist
