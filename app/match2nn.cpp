#include <algorithm>
#include <memory>

#include "gpudist/cpu/hamming.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "gpudist/io/descriptors.hpp"
#include "gpudist/stream/match.hpp"
#include "job.hpp"
#include "log.hpp"
#include "match_options.hpp"
#include "option_values.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  io::DescriptorSources sources;
  MatchOptions matching;
  JobOptions job;
  bool all = false;
};

io::PackedBits open_bits(const Options& options) {
  const io::DescriptorSets sets = io::open_descriptors(options.sources);
  if (options.matching.metric_for(sets.query.type, sets.query.columns) == MatchMetric::l2) {
    if (options.matching.metric) throw InputError("--metric l2 is not available yet");
    throw InputError(sets.query.name, " has ", sets.query.columns, " columns of ",
                     name(sets.query.type), ", which call for the L2 metric, and that is not ",
                     "available yet; if they are packed bits, add --metric hamming");
  }
  io::PackedBits bits = io::as_packed_bits(sets);
  if (bits.query.row_bytes > kMaxDescriptorBytes) {
    throw InputError(sets.query.name, " has descriptors of ", size_text(bits.query.row_bytes),
                     ", and the limit is ", size_text(kMaxDescriptorBytes),
                     "; if its columns are the descriptors, add --transpose");
  }
  return bits;
}

void write_hdf5(const stream::MatchedPass& pass, io::Hdf5Result& result) {
  constexpr Index kRowsAtOnce = 32 * kKiB;
  result.write("match", pass.first_query, pass.match);
  std::vector<Index> indices;
  std::vector<std::int32_t> distances;
  for (Index first = 0; first < std::ssize(pass.nearest); first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, std::ssize(pass.nearest) - first);
    indices.resize(2 * count);
    distances.resize(2 * count);
    for (Index i = 0; i < count; ++i) {
      std::ranges::copy(pass.nearest[first + i].index, &indices[2 * i]);
      std::ranges::copy(pass.nearest[first + i].distance, &distances[2 * i]);
    }
    result.write<Index>("index", pass.first_query + first, indices);
    result.write<std::int32_t>("distance", pass.first_query + first, distances);
  }
}

void write_csv(const stream::MatchedPass& pass, bool all, io::CsvWriter& csv) {
  for (Index i = 0; i < std::ssize(pass.match); ++i) {
    if (pass.match[i] < 0 && !all) continue;
    const TwoNearest& nearest = pass.nearest[i];
    csv.row(pass.first_query + i, pass.match[i], nearest.distance[0], nearest.distance[1]);
  }
}

void match_on(BackEnd back_end, const stream::MatchJob& matching, const stream::MatchSink& sink,
              const Progress& progress, Timings& timings) {
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) {
      back_end.gpu_options.scratch_bytes = matching.plan.scratch_bytes;
      back_end.gpu_options.progress = progress;
      cuda::HammingScanner scanner(*back_end.gpu, back_end.gpu_options, timings);
      stream::match(scanner, matching, sink, timings);
      return;
    }
  }
  back_end.cpu_options.scratch_bytes = matching.plan.scratch_bytes;
  back_end.cpu_options.progress = progress;
  cpu::HammingScanner scanner(back_end.cpu_options, timings);
  stream::match(scanner, matching, sink, timings);
}

int run(const Options& options) {
  const io::DescriptorSources& sources = options.sources;
  Job job("match2nn", options.job, {sources.in, sources.query, sources.train});
  Timings& timings = job.timings();
  const io::PackedBits bits = timed(timings.read, [&] { return open_bits(options); });
  const MatchRule rule = options.matching.rule_for(MatchMetric::hamming);
  const Index queries = bits.query.rows;

  job.open_output({"query", "train", "distance", "second_distance"});
  if (io::Hdf5Result* result = job.hdf5()) {
    record(MatchMetric::hamming, rule, *result);
    result->create("match", ScalarType::int64, {queries});
    result->create("index", ScalarType::int64, {queries, 2});
    result->create("distance", ScalarType::int32, {queries, 2});
  }

  const double pairs =
      static_cast<double>(queries) * static_cast<double>(bits.train.rows) * (rule.mutual ? 2 : 1);
  const Estimate estimate{pairs / cpu::estimated_hamming_rate(bits.query.row_bytes),
                          pairs / cuda::estimated_hamming_rate(bits.query.row_bytes)};
  const BackEnd back_end =
      timed(timings.setup, [&] { return choose_back_end(options.job.back_end, estimate); });
  const stream::Plan plan = stream::plan_search(bits.query.row_bytes, back_end.memory_limit);
  log::detail("passes of ", plan.pass_queries, " queries, blocks of ", plan.block_rows, " rows");

  Index matches = 0;
  ProgressBar bar(pairs);
  const auto write = [&](const stream::MatchedPass& pass) {
    const PhaseTimer timer(timings.write);
    bar.wipe();
    matches += std::ssize(pass.match) - std::ranges::count(pass.match, -1);
    if (job.hdf5() != nullptr) write_hdf5(pass, *job.hdf5());
    if (job.csv() != nullptr) write_csv(pass, options.all, *job.csv());
  };
  match_on(back_end, {bits.query, bits.train, rule, plan}, write, bar.callback(), timings);
  job.finish(concat(matches, " of ", queries, " queries matched among ",
                    counted(bits.train.rows, "training row"), " (hamming, ", bits.bits, " bits, ",
                    describe(rule), ")"));
  return kExitDone;
}

}  // namespace

void add_match2nn(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("match2nn", "Match each query descriptor to its nearest training descriptor",
                  [options] { return run(*options); });
  io::DescriptorSources& sources = options->sources;
  subcommand.heading("Input (a source is FILE, FILE:/path, or - for standard input)")
      .option("--in", "SOURCE", into(sources.in, as_source),
              "An HDF5 file or group with datasets query (or test) and train")
      .option("--query", "SOURCE", into(sources.query, as_source), "The queries: HDF5, .npy or CSV")
      .option("--train", "SOURCE", into(sources.train, as_source), "The training set")
      .flag("--transpose", sources.transpose, "Read columns as descriptors");
  options->matching.declare(subcommand);
  options->job.declare(subcommand);
  subcommand.flag("--all", options->all, "In CSV, list unmatched queries too, with train -1")
      .examples({"gpudist match2nn --in descriptors.h5",
                 "gpudist match2nn --query q.h5:/orb --train t.npy --ratio 0.8 --mutual --out m.h5",
                 "gpudist match2nn --in huge.h5 --memory-limit 2G --out huge.h5:/matches"});
}

}  // namespace gpudist::app
