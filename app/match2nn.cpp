#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include "neighbours/cpu/descriptors.hpp"
#include "gpudist/cpu/hamming.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "io/matrices/descriptors.hpp"
#include "neighbours/match.hpp"
#include "job/run.hpp"
#include "log.hpp"
#include "neighbours/match_tests.hpp"
#include "merge.hpp"
#include "option_values.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"
#include "table_options.hpp"

namespace gpudist::app {
namespace {

struct Options {
  MatrixOptions input;
  MatchOptions matching;
  JobOptions job;
  bool all = false;
};

/// Both sets in one format.
struct Input {
  RowSource query, train;
  DescriptorFormat format;
  MatchMetric metric = MatchMetric::hamming;
  std::string layout;  ///< for the summary
};

Input open_sets(const Options& options) {
  const io::DescriptorSets sets = io::open_descriptors(options.input.chosen());
  if (options.matching.metric_for(std::array{sets.query, sets.train}) == MatchMetric::l2) {
    const auto [query, train, format] = io::as_numbers(sets);
    return {query, train, format, MatchMetric::l2,
            concat(format.columns, " x ", name(format.type))};
  }
  const auto [query, train, bits] = io::as_packed_bits(sets);
  if (query.row_bytes > kMaxDescriptorBytes) {
    throw InputError(sets.query.name, " has descriptors of ", size_text(query.row_bytes),
                     ", and the limit is ", size_text(kMaxDescriptorBytes),
                     "; if its columns are the descriptors, add --transpose");
  }
  return {query,
          train,
          {Metric::hamming, ScalarType::uint8, query.row_bytes},
          MatchMetric::hamming,
          concat(bits, " bits")};
}

// The distance to write for the best or the second-best row.
std::int32_t reported(const TwoNearest& nearest, int rank) { return nearest.distance[rank]; }
double reported(const TwoMeasured& nearest, int rank) {
  if (nearest.index[rank] < 0) return std::numeric_limits<double>::infinity();
  return distance_of(Distance::euclidean, nearest.distance[rank]);
}

std::vector<std::string> header() { return {"query", "train", "distance", "second_distance"}; }

template <class Value>
void write_hdf5(const MatchedPass<TwoNearestBy<Value>>& pass, Index first_row,
                io::Hdf5Result& result) {
  constexpr Index kRowsAtOnce = 32 * kKiB;
  result.write("match", first_row, pass.match);
  std::vector<Index> indices;
  std::vector<Value> distances;
  for (Index first = 0; first < std::ssize(pass.nearest); first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, std::ssize(pass.nearest) - first);
    indices.resize(2 * count);
    distances.resize(2 * count);
    for (Index i = 0; i < count; ++i) {
      for (const int rank : {0, 1}) {
        indices[2 * i + rank] = pass.nearest[first + i].index[rank];
        distances[2 * i + rank] = reported(pass.nearest[first + i], rank);
      }
    }
    result.write<Index>("index", first_row + first, indices);
    result.write<Value>("distance", first_row + first, distances);
  }
}

template <class Nearest>
void write_csv(const MatchedPass<Nearest>& pass, bool all, io::CsvWriter& csv) {
  for (Index i = 0; i < std::ssize(pass.match); ++i) {
    if (pass.match[i] < 0 && !all) continue;
    const Nearest& nearest = pass.nearest[i];
    csv.row(pass.first_query + i, pass.match[i], reported(nearest, 0), reported(nearest, 1));
  }
}

/// Hands `use` the scanner for this back end and format.
template <class Use>
void with_scanner(BackEnd& back_end, const DescriptorFormat& format, Timings& timings, Use use) {
  const bool are_bits = format.metric == Metric::hamming;
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) {
      if (are_bits) return use(cuda::HammingScanner(*back_end.gpu, back_end.gpu_options, timings));
      return use(cuda::DescriptorScanner(*back_end.gpu, back_end.gpu_options, timings, {format}));
    }
  }
  if (are_bits) return use(cpu::HammingScanner(back_end.cpu_options, timings));
  use(cpu::DescriptorScanner(back_end.cpu_options, timings, {format}));
}

int run(const Options& options) {
  const io::DescriptorSources& sources = options.input.sources;
  Job job("match2nn", options.job, {sources.in, sources.query, sources.train});
  Timings& timings = job.timings();
  const Input input = timed(timings.read, [&] { return open_sets(options); });
  const MatchRule rule = options.matching.rule_for(input.metric);
  const Range share = job.shard().of(input.query.rows);
  const Index queries = share.count;

  job.open_output(header());
  job.mark_part(share, input.query.rows, input.format, input.query, input.train);
  if (job.writes_part()) job.hdf5()->attribute("shard_all", options.all);
  if (io::Hdf5Result* result = job.hdf5()) {
    record(input.metric, rule, *result);
    result->create("match", ScalarType::int64, {queries});
    result->create("index", ScalarType::int64, {queries, 2});
    const bool are_bits = input.metric == MatchMetric::hamming;
    result->create("distance", are_bits ? ScalarType::int32 : ScalarType::float64, {queries, 2});
  }

  const double pairs_per_query = static_cast<double>(input.train.rows) * (rule.mutual ? 2 : 1);
  const double pairs = static_cast<double>(input.query.rows) * pairs_per_query;
  const Estimate estimate{pairs / cpu::estimated_rate(input.format),
                          pairs / cuda::estimated_rate(input.format)};
  BackEnd back_end =
      timed(timings.setup, [&] { return choose_back_end(options.job.back_end, estimate); });
  const Plan plan = plan_search(input.query.row_bytes, back_end.memory_limit);
  log::detail("passes of ", plan.pass_queries, " queries, blocks of ", plan.block_rows, " rows");

  Index matches = 0;
  ProgressBar bar(static_cast<double>(queries) * pairs_per_query);
  back_end.cpu_options.scratch_bytes = back_end.gpu_options.scratch_bytes = plan.scratch_bytes;
  back_end.cpu_options.progress = back_end.gpu_options.progress = bar.callback();
  const auto write = [&](const auto& pass) {
    const PhaseTimer timer(timings.write);
    bar.wipe();
    matches += std::ssize(pass.match) - std::ranges::count(pass.match, -1);
    if (job.hdf5() != nullptr) write_hdf5(pass, pass.first_query - share.first, *job.hdf5());
    if (job.csv() != nullptr) write_csv(pass, options.all, *job.csv());
  };
  with_scanner(back_end, input.format, timings, [&](auto&& scanner) {
    match(scanner, {input.query, input.train, rule, plan, share}, write, timings);
  });
  job.finish(concat(matches, " of ", queries, " queries matched among ",
                    counted(input.train.rows, "training row"), " (", name(input.metric), ", ",
                    input.layout, ", ", describe(rule), ")"));
  return kExitDone;
}

}  // namespace

void merge_match2nn(const Merge& merge) {
  const bool all = merge.all || merge.parts[0].integer("shard_all") != 0;
  merge.stack(header(), [all](const io::PartBlock& block, Index row, io::CsvWriter& csv) {
    const Index match = block.at("match").indices(1)[row];
    if (match < 0 && !all) return;
    csv.field(block.items.first + row);
    csv.field(match);
    block.at("distance").print(row, csv);
    csv.end_row();
  });
}

void add_match2nn(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("match2nn", "Match each query descriptor to its nearest training descriptor",
                  [options] { return run(*options); });
  io::DescriptorSources& sources = options->input.sources;
  subcommand.heading("Input (a source is FILE, FILE:/path, or - for standard input)")
      .option("--in", "SOURCE", into(sources.in, as_source),
              "An HDF5 file or group with datasets query (or test) and train")
      .option("--query", "SOURCE", into(sources.query, as_source),
              "The queries: HDF5, MATLAB, .npy or CSV")
      .option("--train", "SOURCE", into(sources.train, as_source), "The training set")
      .flag("--transpose", sources.transpose, "Read columns as descriptors");
  options->input.declare_tables(subcommand);
  options->matching.declare(subcommand);
  options->job.declare(subcommand, "queries");
  subcommand.flag("--all", options->all, "In CSV, list unmatched queries too, with train -1")
      .examples({"gpudist match2nn --in descriptors.h5",
                 "gpudist match2nn --query q.h5:/orb --train t.npy --ratio 0.8 --mutual --out m.h5",
                 "gpudist match2nn --in huge.h5 --memory-limit 2G --out huge.h5:/matches"});
}

}  // namespace gpudist::app
