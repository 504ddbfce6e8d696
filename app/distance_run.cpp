#include "distance_run.hpp"

#include <algorithm>
#include <cmath>

#include "gpudist/cpu/distances.hpp"
#include "gpudist/cuda/distances.hpp"
#include "gpudist/io/scalars.hpp"
#include "gpudist/metrics/builtin.hpp"
#include "gpudist/metrics/expression.hpp"
#include "gpudist/metrics/preparation.hpp"
#include "log.hpp"
#include "option_values.hpp"

namespace gpudist::app {
namespace {

std::string metric_help() {
  constexpr std::size_t kWidth = 68;
  std::vector<std::string> lines{
      "euclidean (default), another metric, or an expression over them,",
      "sum(E) and largest(E) of x, y, w, and column ranges [from:to]:", ""};
  for (const metrics::Builtin& metric : metrics::builtins()) {
    const std::string entry = concat(metric.name, metric.has_parameter ? "(p)" : "",
                                     metric.alias.empty() ? "" : "|", metric.alias, " ");
    if (lines.back().size() + entry.size() > kWidth) lines.emplace_back();
    lines.back() += entry;
  }
  return join(lines, "\n");
}

/// Any other text may be an expression, which is compiled once the columns are known.
std::string as_metric(const std::string& text) {
  if (!text.empty()) return text;
  std::vector<std::string> names;
  for (const metrics::Builtin& metric : metrics::builtins()) names.emplace_back(metric.name);
  throw UnknownWord(names);
}

std::string metric_for_stated(const std::string& stated) {
  if (stated == "angular") return "cosine";
  if (stated == "euclidean" || stated == "hamming" || stated == "jaccard") return stated;
  throw InputError("the input's attribute 'distance' is '", stated,
                   "', which is no metric of ann-benchmarks; choose one with --metric");
}

std::vector<double> read_weights(const io::Source& source, Index columns) {
  const io::MatrixSource matrix = io::open_matrix(source, false);
  const Index count = matrix.rows.rows * matrix.columns;
  if (count != columns || (matrix.rows.rows != 1 && matrix.columns != 1)) {
    throw InputError(matrix.name, " (", shape_and_type(matrix), ") holds ",
                     counted(count, "weight"), " for ", counted(columns, "column"),
                     "; give one for each, in a row or a column");
  }
  std::vector<std::uint8_t> bytes(count * bytes_of(matrix.type));
  matrix.rows.read(0, matrix.rows.rows, bytes.data());
  std::vector<double> weights(count);
  for (Index i = 0; i < count; ++i) {
    weights[i] = static_cast<double>(io::value_at(matrix.type, bytes.data(), i));
  }
  try {
    metrics::validate_weights(weights, columns);
  } catch (const InputError& error) {
    throw InputError(matrix.name, ": ", error.what());
  }
  return weights;
}

bool is_named(const std::string& metric, std::string_view name) {
  return lower_case(trimmed(metric)) == name;
}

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
  subcommand.heading("Input (a source is FILE, FILE:/path, or - for standard input)")
      .option("--in", "SOURCE", into(sources.in, as_source),
              "One matrix for both sides, or HDF5 with query (or test) and train")
      .option("--query", "SOURCE", into(sources.query, as_source), "The queries: HDF5, .npy or CSV")
      .option("--train", "SOURCE", into(sources.train, as_source), "The training set")
      .flag("--transpose", sources.transpose, "Read columns as rows")
      .heading("Metric")
      .option("--metric", "EXPR", into(metric, as_metric), metric_help())
      .option("--weights", "SOURCE", into(weights, as_source), "One weight for each column");
  job.declare(subcommand, "queries");
  const auto as_precision =
      one_of<ScalarType>({{"float32", ScalarType::float32}, {"float64", ScalarType::float64}});
  subcommand.option("--precision", "TYPE", into(precision, as_precision),
                    "float32 or float64 (default: " + default_precision + ")");
}

DistanceRun::DistanceRun(Kind kind, const DistanceOptions& options)
    : kind_(kind),
      options_(options),
      job_(kind == Kind::knn ? "knn" : "pairwise", options.job,
           {options.sources.in, options.sources.query, options.sources.train, options.weights}) {
  timed(job_.timings().read, [&] { open_inputs(); });
  plan_ = metrics::compile(metric_, {rows_.format.type, rows_.format.columns, weights_});
  const io::MatrixSource& train = input_.sets.train;
  if (is_named(metric_, "hamming") && train.type == ScalarType::uint8) {
    log::warning("hamming is the fraction of differing elements; if ", train.name,
                 " holds packed bits, use --metric bits");
  }
}

void DistanceRun::open_inputs() {
  input_ = io::open_distance_sets(options_.sources);
  metric_ = options_.metric.value_or("euclidean");
  if (kind_ == Kind::knn && !options_.metric && input_.stated_metric) {
    metric_ = metric_for_stated(*input_.stated_metric);
  }
  if (is_bits()) {
    const auto [query, train, bits] = io::as_packed_bits(input_.sets);
    rows_ = {query, train, {Metric::hamming, ScalarType::uint8, query.row_bytes}};
  } else {
    rows_ = io::as_numbers(input_.sets);
  }
  if (options_.weights) weights_ = read_weights(*options_.weights, rows_.format.columns);
}

bool DistanceRun::is_bits() const { return is_named(metric_, "bits"); }

bool DistanceRun::has_float64_input() const {
  const auto is_wide = [](const io::MatrixSource& set) {
    return set.type == ScalarType::float64 || set.is_text;
  };
  return is_wide(input_.sets.query) || is_wide(input_.sets.train);
}

void DistanceRun::require_one_matrix(const std::string& option) const {
  if (input_.is_one_matrix) return;
  throw InputError(option,
                   " needs one matrix as both sides, but there are two: ", input_.sets.query.name,
                   " and ", input_.sets.train.name, "; name one with --in");
}

void DistanceRun::open_output(const std::vector<std::string>& header, double lines) {
  job_.open_output(header);
  if (const io::CsvWriter* csv = job_.csv()) {
    // Each field has a digit and a separator at the least, and a distance has two more characters.
    const double bytes = lines * static_cast<double>(2 * header.size() + 2);
    return csv->require_room(static_cast<Index>(std::min(bytes, 0x1p62)));
  }
  job_.hdf5()->attribute("metric", metric_);
  std::vector<std::string> weights(weights_.size());
  std::ranges::transform(weights_, weights.begin(), shortest_text);
  if (!weights.empty()) job_.hdf5()->attribute("weights", join(weights, ","));
}

void DistanceRun::take(Range queries, Range done, Index rows) {
  queries_ = queries;
  done_ = done;
  if (rows > 0) share_of_work_ = static_cast<double>(done.count) / static_cast<double>(rows);
  if (input_.is_one_matrix) return job_.mark_part(done, rows, rows_.format, rows_.query);
  job_.mark_part(done, rows, rows_.format, rows_.query, rows_.train);
}

/// An undefined training row may be in no list of neighbours, so this watches the rows themselves.
RowSource DistanceRun::prepared(const RowSource& stored, const std::string& name) {
  RowSource source = metrics::prepared(plan_, stored, name, options_.job.back_end.threads);
  if (plan_.type != ScalarType::float64) return source;
  source.read = [this, name, read = source.read](Index first, Index count, std::uint8_t* out) {
    read(first, count, out);
    for (Index row = 0; row < count && undefined_.empty(); ++row) {
      for (const metrics::Segment& segment : plan_.segments) {
        const Index at = row * plan_.columns + segment.prepared.first;
        if (std::isnan(io::value_at(plan_.type, out, at))) {
          undefined_ = concat(name, ", row ", first + row);
        }
      }
    }
  };
  return source;
}

stream::DistanceJob DistanceRun::start(double pairs) {
  Timings& timings = job_.timings();
  const io::MatrixSource& query = input_.sets.query;
  const io::MatrixSource& train = input_.sets.train;
  timed(timings.read, [&] {
    metrics::check_values(plan_, rows_.query, query.name);
    if (!input_.is_one_matrix) metrics::check_values(plan_, rows_.train, train.name);
  });
  const bool is_single =
      plan_.type == ScalarType::float32 &&
      (kind_ == Kind::knn ? plan_.plain.has_value() : options_.precision != ScalarType::float64);
  const Estimate estimate{.cpu = pairs / cpu::estimated_rate(plan_, is_single),
                          .gpu = gpu_seconds(kind_, plan_, pairs),
                          .float64_operations = pairs * cpu::estimated_float64_operations(
                                                            plan_, kind_ == Kind::knn, is_single)};
  back_end_ =
      timed(timings.setup, [&] { return choose_back_end(options_.job.back_end, estimate); });
  BackEnd& chosen = *back_end_;
  bar_.emplace(pairs * share_of_work_);
  chosen.cpu_options.scratch_bytes = chosen.gpu_options.scratch_bytes = chosen.memory_limit / 4;
  chosen.cpu_options.progress = chosen.gpu_options.progress = bar_->callback();
  if (rows_.query.rows > 0 && metrics::needs_statistics(plan_)) {
    const PhaseTimer timer(timings.compute);
    metrics::add_statistics(plan_, std::array{rows_.query, rows_.train}, chosen.memory_limit);
  }
  return {plan_,
          prepared(rows_.query, query.name),
          prepared(rows_.train, train.name),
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
stream::Solver<Problem> DistanceRun::solver() {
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

template stream::Solver<Pairwise> DistanceRun::solver();
template stream::Solver<Knn> DistanceRun::solver();

void DistanceRun::note_undefined(Index query, Index train) {
  if (undefined_.empty()) undefined_ = concat("query ", query, " and training row ", train);
}

void DistanceRun::finish(const std::string& summary) {
  bar_->wipe();
  if (!undefined_.empty()) {
    log::warning("some distances are undefined, first for ", undefined_,
                 "; they are NaN, and rank last");
  }
  job_.finish(concat(summary, " (", weights_.empty() ? "" : "weighted ", metric_, ", ",
                     rows_.format.columns, " x ", name(rows_.format.type), ")"));
}

}  // namespace gpudist::app
