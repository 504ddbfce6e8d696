#include "neighbours/distance_run.hpp"

#include <algorithm>
#include <cmath>

#include "neighbours/cpu/distances.hpp"
#include "kernels/neighbours/distances.hpp"
#include "io/scalars.hpp"
#include "metrics/preparation.hpp"
#include "log.hpp"
#include "option_values.hpp"

namespace gpudist {
namespace {

/// A guess, made before any GPU is opened, so for a modest one.
double gpu_seconds(DistanceRun::Kind kind, const metrics::Plan& plan, double pairs) {
  constexpr double kTermsPerSecond = 1e12;
  constexpr double kDownloadsPerSecond = 2e9;
  constexpr double kCompileSeconds = 0.4;
  double seconds = kind == DistanceRun::Kind::pairwise ? pairs / kDownloadsPerSecond : 0;
  for (const metrics::Reduction& reduction : plan.reductions) {
    seconds += pairs * static_cast<double>(reduction.columns.count) / kTermsPerSecond;
  }
  return plan.plain ? seconds : seconds + kCompileSeconds;
}

}  // namespace

void DistanceOptions::declare(Subcommand& subcommand, const std::string& default_precision) {
  io::DescriptorSources& sources = input.sources;
  subcommand.heading("Input (a source is FILE, FILE:/path, or - for standard input)")
      .option("`in`", "SOURCE", into(sources.in, as_source),
              "One matrix for both sides, or HDF5 with query (or test) and train")
      .option("`query`", "SOURCE", into(sources.query, as_source), "The queries: HDF5, .npy or CSV")
      .option("`train`", "SOURCE", into(sources.train, as_source), "The training set")
      .flag("`transpose`", sources.transpose, "Read columns as rows");
  input.declare_tables(subcommand);
  metric.declare(subcommand);
  job.declare(subcommand, "queries");
  const auto as_precision =
      one_of<ScalarType>({{"float32", ScalarType::float32}, {"float64", ScalarType::float64}});
  subcommand.option("`precision`", "TYPE", into(precision, as_precision),
                    "float32 or float64 (default: " + default_precision + ")");
}

DistanceRun::DistanceRun(Kind kind, const DistanceOptions& options)
    : kind_(kind),
      options_(options),
      job_(kind == Kind::knn ? "knn" : "pairwise", options.job,
           {options.input.sources.in, options.input.sources.query, options.input.sources.train,
            options.metric.weights}),
      input_(timed(job_.timings().read,
                   [&] { return io::open_distance_sets(options.input.chosen()); })),
      metric_(timed(job_.timings().read, [&] { return DistanceMetric(options.metric, input_); })) {}

bool DistanceRun::has_float64_input() const {
  const auto is_wide = [](const io::MatrixSource& set) {
    return set.type == ScalarType::float64 || set.is_text;
  };
  return is_wide(input_.sets.query) || is_wide(input_.sets.train);
}

bool DistanceRun::has_statistics() const { return metrics::needs_statistics(metric_.plan); }

void DistanceRun::require_one_matrix(const std::string& option) const {
  if (input_.is_one_matrix) return;
  throw InputError(option,
                   " needs one matrix as both sides, but there are two: ", input_.sets.query.name,
                   " and ", input_.sets.train.name, "; name one with `in`");
}

void DistanceRun::open_output(const std::vector<std::string>& header, double lines) {
  job_.open_output(header);
  if (const io::CsvWriter* csv = job_.csv()) {
    // Each field has a digit and a separator at the least, and a distance has two more characters.
    const double bytes = lines * static_cast<double>(2 * header.size() + 2);
    return csv->require_room(static_cast<Index>(std::min(bytes, 0x1p62)));
  }
  metric_.record(*job_.hdf5());
}

void DistanceRun::take(Range queries, Range done, Index rows) {
  queries_ = queries;
  done_ = done;
  if (rows > 0) share_of_work_ = static_cast<double>(done.count) / static_cast<double>(rows);
  if (input_.is_one_matrix)
    return job_.mark_part(done, rows, metric_.rows.format, metric_.rows.query);
  job_.mark_part(done, rows, metric_.rows.format, metric_.rows.query, metric_.rows.train);
}

/// An undefined training row may be in no list of neighbours, so this watches the rows themselves.
RowSource DistanceRun::prepared(const RowSource& stored, const std::string& name) {
  RowSource source = metrics::prepared(metric_.plan, stored, name, options_.job.back_end.threads);
  if (metric_.plan.type != ScalarType::float64) return source;
  source.read = [this, name, read = source.read](Index first, Index count, std::uint8_t* out) {
    read(first, count, out);
    for (Index row = 0; row < count && undefined_.empty(); ++row) {
      for (const metrics::Segment& segment : metric_.plan.segments) {
        const Index at = row * metric_.plan.columns + segment.prepared.first;
        if (std::isnan(io::value_at(metric_.plan.type, out, at))) {
          undefined_ = concat(name, ", row ", first + row);
        }
      }
    }
  };
  return source;
}

DistanceJob DistanceRun::start(double pairs, bool condensed) {
  Timings& timings = job_.timings();
  const io::MatrixSource& query = input_.sets.query;
  const io::MatrixSource& train = input_.sets.train;
  timed(timings.read, [&] {
    metrics::check_values(metric_.plan, metric_.rows.query, query.name);
    if (!input_.is_one_matrix) metrics::check_values(metric_.plan, metric_.rows.train, train.name);
  });
  const bool is_single = metric_.plan.type == ScalarType::float32 &&
                         (kind_ == Kind::knn ? metric_.plan.plain.has_value()
                                             : options_.precision != ScalarType::float64);
  const Estimate estimate{
      .cpu = pairs / cpu::estimated_rate(metric_.plan, is_single),
      .gpu = gpu_seconds(kind_, metric_.plan, pairs),
      .float64_operations =
          pairs * cpu::estimated_float64_operations(metric_.plan, kind_ == Kind::knn, is_single)};
  back_end_ =
      timed(timings.setup, [&] { return choose_back_end(options_.job.back_end, estimate); });
  BackEnd& chosen = *back_end_;
  bar_.emplace(pairs * share_of_work_);
  chosen.cpu_options.scratch_bytes = chosen.gpu_options.scratch_bytes = chosen.memory_limit / 4;
  chosen.cpu_options.progress = chosen.gpu_options.progress = bar_->callback();
  if (metric_.rows.query.rows > 0 && has_statistics()) {
    const PhaseTimer timer(timings.compute);
    const std::array sets{metric_.rows.query, metric_.rows.train};
    metrics::add_statistics(metric_.plan, std::span(sets).first(condensed ? 1 : 2),
                            chosen.memory_limit);
  }
  return {metric_.plan,
          prepared(metric_.rows.query, query.name),
          prepared(metric_.rows.train, train.name),
          chosen.memory_limit,
          chosen.cpu_options.threads,
          queries_};
}

template <class Problem>
Timings DistanceRun::solve(const Problem& problem) {
  if constexpr (cuda::kBuilt) {
    try {
      if (back_end_->gpu) return cuda::solve(*back_end_->gpu, problem, back_end_->gpu_options);
    } catch (const cuda::CompileError& error) {
      const BackEndRequest& request = options_.job.back_end;
      if (request.kind == BackEndRequest::Kind::cuda || request.gpu_kernel) throw;
      log::warning("using the CPU, because ", error.what());
      back_end_->gpu.reset();
    }
  }
  return cpu::solve(problem, back_end_->cpu_options);
}

template <class Problem>
Solver<Problem> DistanceRun::solver() {
  Timings& timings = job_.timings();
  cpu::describe(back_end_->cpu_options, timings);  // in case there is nothing to solve
  return [this, &timings](const Problem& problem) {
    const Timings block = solve(problem);
    timings.device = block.device;
    timings.kernel = block.kernel;
    timings.setup += block.setup;
    timings.upload += block.upload;
    timings.compute += block.compute;
    timings.download += block.download;
  };
}

template Solver<PairwiseBlock> DistanceRun::solver();
template Solver<KnnBlock> DistanceRun::solver();

void DistanceRun::note_undefined(Index query, Index train) {
  if (undefined_.empty()) undefined_ = concat("query ", query, " and training row ", train);
}

void DistanceRun::finish(const std::string& summary) {
  bar_->wipe();
  if (!undefined_.empty()) {
    log::warning("some distances are undefined, first for ", undefined_,
                 "; they are NaN, and rank last");
  }
  job_.finish(concat(summary, " (", metric_.describe(), ")"));
}

}  // namespace gpudist
