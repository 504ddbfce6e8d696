#include <algorithm>
#include <cmath>
#include <memory>

#include "distance_run.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  DistanceOptions distances;
  bool condensed = false;
};

/// The pairs (i, j), i < j, of `rows` rows whose i is below `row`.
Index pairs_before(Index row, Index rows) { return row * (2 * rows - row - 1) / 2; }

template <class T>
void write_pass(Index first_query, MatrixView<const T> pass, bool condensed, DistanceRun& run) {
  io::Hdf5Result* result = run.job().hdf5();
  io::CsvWriter* csv = run.job().csv();
  if (result != nullptr && !condensed && pass.size() > 0) {
    result->write("distance", first_query, std::span(pass.data, pass.size()));
  }
  for (Index query = first_query; query < first_query + pass.rows; ++query) {
    const Index first = condensed ? query + 1 : 0;
    const std::span values(pass.row(query - first_query) + first, pass.columns - first);
    const auto undefined = std::ranges::find_if(values, [](T value) { return std::isnan(value); });
    if (undefined != values.end()) run.note_undefined(query, first + (undefined - values.begin()));
    if (csv != nullptr) {
      for (Index j = 0; j < std::ssize(values); ++j) csv->row(query, first + j, values[j]);
    } else if (condensed && !values.empty()) {
      result->write("distance", pairs_before(query, pass.columns), values);
    }
  }
}

template <class T>
void compute(DistanceRun& run, double pairs, bool condensed) {
  Timings& timings = run.job().timings();
  const auto write = [&](Index first_query, MatrixView<const T> pass) {
    const PhaseTimer timer(timings.write);
    run.wipe_progress();
    write_pass(first_query, pass, condensed, run);
  };
  const stream::DistanceJob job = run.start(pairs);
  stream::pairwise<T>(job, condensed, run.solver<Pairwise>(), write, timings);
}

int run_pairwise(const Options& options) {
  DistanceRun run(DistanceRun::Kind::pairwise, options.distances);
  const bool condensed = options.condensed;
  if (condensed) run.require_one_matrix("--condensed");
  const ScalarType type = options.distances.precision.value_or(
      run.has_float64_input() ? ScalarType::float64 : ScalarType::float32);
  const Index queries = run.rows().query.rows;
  const Index rows = run.rows().train.rows;
  const double pairs = static_cast<double>(queries) *
                       (condensed ? static_cast<double>(rows - 1) / 2 : static_cast<double>(rows));
  if (pairs > 0x1p59) {
    throw SystemError("no disk holds ", queries, " x ", rows, " distances; try gpudist knn");
  }

  run.open_output({"query", "train", "distance"}, pairs);
  if (io::Hdf5Result* result = run.job().hdf5()) {
    result->attribute("precision", std::string(name(type)));
    result->attribute("condensed", condensed);
    result->create("distance", type,
                   condensed ? io::Shape{pairs_before(rows, rows)} : io::Shape{queries, rows});
  }
  (type == ScalarType::float32 ? compute<float> : compute<double>)(run, pairs, condensed);
  run.finish(condensed ? concat("all pairs of ", counted(rows, "row"))
                       : concat(queries, " x ", rows, " distances"));
  return kExitDone;
}

}  // namespace

void add_pairwise(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("pairwise", "Compute the distance of every query to every training row",
                  [options] { return run_pairwise(*options); });
  options->distances.declare(subcommand, "float64 for float64 or CSV input");
  subcommand
      .flag("--condensed", options->condensed, "Each pair of one matrix once, in pdist's order")
      .examples({"gpudist pairwise --in x.csv --metric cosine",
                 "gpudist pairwise --in x.h5 --metric correlation --weights w.csv --out d.h5",
                 "gpudist pairwise --query a.npy --train b.npy --metric 'sum(abs(x-y)^1.5)'"});
}

}  // namespace gpudist::app
