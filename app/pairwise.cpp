#include <algorithm>
#include <cmath>
#include <memory>

#include "neighbours/distance_run.hpp"
#include "merge.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  DistanceOptions distances;
  bool condensed = false;
};

/// The pairs (i, j), i < j, of `rows` rows whose i is below `row`.
Index pairs_before(Index row, Index rows) { return row * (2 * rows - row - 1) / 2; }

std::vector<std::string> header() { return {"query", "train", "distance"}; }

template <class T>
void write_pass(Index first_query, MatrixView<const T> pass, bool condensed, DistanceRun& run) {
  io::Hdf5Result* result = run.job().hdf5();
  io::CsvWriter* csv = run.job().csv();
  if (result != nullptr && !condensed && pass.size() > 0) {
    result->write("distance", run.own_row(first_query), std::span(pass.data, pass.size()));
  }
  for (Index query = first_query; query < first_query + pass.rows; ++query) {
    const Index first = condensed ? query + 1 : 0;
    const std::span values(pass.row(query - first_query) + first, pass.columns - first);
    const auto undefined = std::ranges::find_if(values, [](T value) { return std::isnan(value); });
    if (undefined != values.end()) run.note_undefined(query, first + (undefined - values.begin()));
    if (csv != nullptr) {
      for (Index j = 0; j < std::ssize(values); ++j) csv->row(query, first + j, values[j]);
    } else if (condensed && !values.empty()) {
      result->write("distance", run.own_row(pairs_before(query, pass.columns)), values);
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
  const DistanceJob job = run.start(pairs, condensed);
  pairwise<T>(job, condensed, run.solver<Pairwise>(), write, timings);
}

/// Returns the queries that this shard does.
Range open_output(DistanceRun& run, ScalarType type, bool condensed) {
  const Index queries = run.rows().query.rows;
  const Index rows = run.rows().train.rows;
  // A row of the dataset is a query's distances or, if condensed, one distance.
  const auto rows_before = [&](Index query) {
    return condensed ? pairs_before(query, rows) : query;
  };
  const Range share = run.job().shard().of(
      queries, [&](Index query) { return static_cast<double>(rows_before(query)); });
  const Range done{rows_before(share.first), rows_before(share.end()) - rows_before(share.first)};

  run.open_output(header(), static_cast<double>(done.count * (condensed ? 1 : rows)));
  run.take(share, done, rows_before(queries));
  if (io::Hdf5Result* result = run.job().hdf5()) {
    result->attribute("precision", std::string(name(type)));
    result->attribute("condensed", condensed);
    if (condensed && run.has_statistics()) result->attribute("statistics", std::string("pdist"));
    if (run.job().writes_part()) result->attribute("shard_train_rows", rows);
    result->create("distance", type,
                   condensed ? io::Shape{done.count} : io::Shape{done.count, rows});
  }
  return share;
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

  const Range share = open_output(run, type, condensed);
  (type == ScalarType::float32 ? compute<float> : compute<double>)(run, pairs, condensed);
  const std::string some = share.count == queries ? "" : concat(share.count, " of ");
  run.finish(condensed ? concat("all pairs of ", some, counted(rows, "row"))
                       : concat(share.count, " x ", rows, " distances"));
  return kExitDone;
}

}  // namespace

void merge_pairwise(const Merge& merge) {
  const bool condensed = merge.parts[0].integer("condensed") != 0;
  const Index rows = merge.parts[0].integer("shard_train_rows");
  Index query = 0;
  Index train = condensed ? 1 : 0;
  merge.stack(header(), [&](const io::PartBlock& block, Index row, io::CsvWriter& csv) {
    const io::PartRows& distance = block.at("distance");
    for (Index column = 0; column < distance.columns(); ++column) {
      csv.field(query);
      csv.field(train);
      distance.print(row, column, csv);
      csv.end_row();
      if (++train < rows) continue;
      ++query;
      train = condensed ? query + 1 : 0;
    }
  });
}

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
