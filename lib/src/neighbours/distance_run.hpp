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
  /// For a Knn or a Pairwise.
  template <class Job>
  DistanceRun(const char* subcommand, Context& context, Job& job, const Output& output)
      : Run(subcommand, context, output, {&job.in, &job.query, &job.train, &job.weights}) {
    offer_table_fields(job.query, job.in);
    offer_table_fields(job.train, job.in, "train.");
    require_field(!job.precision || job.precision == ScalarType::float32 ||
                      job.precision == ScalarType::float64,
                  "precision", "float32 or float64");
    const PhaseTimer timer(timings().read);
    input = io::open_distance_sets({job.in, job.query, job.train, job.transpose});
    metric = DistanceMetric::of({job.metric, job.weights, job.packed, job.degrees}, input);
  }

  /// Refuses `field` unless one matrix is both sides.
  void require_one_matrix(const std::string& field) const;

  /// Starts the output. This shard gives `done` of the `rows` rows that the whole job's datasets
  /// have, which in CSV are `lines` lines of `columns` fields.
  io::ResultWriter& open_result(Range done, Index rows, double lines, int columns);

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
  double share_of_work_ = 1;
  std::array<std::atomic<Index>, 2> undefined_rows_{INT64_MAX,
                                                    INT64_MAX};  ///< the first of each side
  std::string undefined_pair_;
};

}  // namespace gpudist
