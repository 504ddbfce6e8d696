#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "neighbours/cpu/collection_matcher.hpp"
#include "neighbours/cpu/descriptors.hpp"
#include "kernels/neighbours/collection_matcher.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "io/collections/collection.hpp"
#include "io/collections/pair_file.hpp"
#include "io/records/record.hpp"
#include "neighbours/collection.hpp"
#include "job/run.hpp"
#include "log.hpp"
#include "neighbours/match_layout.hpp"
#include "neighbours/match_tests.hpp"
#include "option_values.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  std::optional<io::Source> in, train, pairs;
  bool transpose = false;
  bool no_transpose = false;
  MatchOptions matching;
  std::optional<Distance> rule;  ///< hloc or colmap
  MatchLayout layout = MatchLayout::plain;
  JobOptions job;
};

struct Input {
  io::MatchSubject subject;
  io::CollectionRows rows;
  MatchRule rule;
  Range share;     ///< of the subject's pairs
  PairList pairs;  ///< those of the share
};

void validate(const Options& options) {
  if (!options.in) throw InputError("no input; give a collection of images with --in FILE");
  if (options.layout == MatchLayout::correspondence && (options.train || options.pairs)) {
    throw InputError("--layout correspondence matches each image of --in with all of them; leave ",
                     "out --train and --pairs, or choose another layout");
  }
}

PairList choose_pairs(const Options& options, const io::Collection& first,
                      const std::optional<io::Collection>& train) {
  const auto count = static_cast<std::int32_t>(first.images.size());
  if (options.pairs) return io::read_pairs(*options.pairs, first, train ? &*train : nullptr);
  if (train)
    return PairList::across(count, count + static_cast<std::int32_t>(train->images.size()));
  return options.layout == MatchLayout::correspondence ? PairList::square(count)
                                                       : PairList::all(count);
}

/// hloc's distance is nonsense for other rows. A row of zeros is padding, and an image's first rows
/// show how all of them were scaled.
void require_unit_length(const io::MatrixSource& image) {
  constexpr Index kSampleRows = 8;
  constexpr double kSlack = 0.1;
  const Index rows = std::min(image.rows.rows, kSampleRows);
  if (rows == 0) return;
  std::vector<std::uint8_t> bytes(rows * image.rows.row_bytes);
  image.rows.read(0, rows, bytes.data());
  for (Index row = 0; row < rows; ++row) {
    const std::vector<double> values =
        io::as_doubles(image.type, &bytes[row * image.rows.row_bytes], image.columns);
    const double length =
        std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    if (length == 0 || !std::isfinite(length) || std::abs(length - 1) <= kSlack) continue;
    throw InputError("--rule hloc is for descriptors of length 1, but row ", row, " of ",
                     image.name, " has length ", length,
                     "; --ratio 0.8 --mutual suits any descriptors");
  }
}

MatchRule choose_rule(const Options& options, const io::Collection& collection) {
  const MatchOptions& matching = options.matching;
  if (!options.rule) return matching.rule_for(matching.metric_for(collection.images));
  const io::MatrixSource& widest = collection.widest_image();
  if (options.rule == Distance::hloc) {
    std::ranges::for_each(collection.images, require_unit_length);
    return hloc_rule(matching.tests);
  }
  if (widest.type != ScalarType::uint8) {
    throw InputError("--rule colmap is for COLMAP's uint8 SIFT, but ", widest.name, " holds ",
                     name(widest.type), "; use --ratio 0.8 --mutual instead");
  }
  return colmap_rule(matching.tests);
}

/// The correspondence matrix is divided by whole rows, so that a shard can print its own.
Range share_of(const Options& options, const io::MatchSubject& subject) {
  const Shard shard = options.job.shard.value_or(Shard{});
  if (options.layout != MatchLayout::correspondence) {
    return subject.pairs.share_of(shard, subject.rows);
  }
  const Index images = std::ssize(subject.rows);
  const Range rows = shard.of(
      images, [&](Index row) { return subject.pairs.comparisons(subject.rows, row * images); });
  return {rows.first * images, rows.count * images};
}

Input open_input(const Options& options) {
  std::optional<bool> transpose;
  if (options.transpose || options.no_transpose) transpose = options.transpose;
  io::Collection collection = io::open_collection(options.in.value(), transpose);
  std::optional<io::Collection> train;
  if (options.train) train = io::open_collection(*options.train, transpose);
  io::MatchSubject subject{.first_train = std::ssize(collection.images),
                           .pairs = choose_pairs(options, collection, train)};
  log::detail(collection.name, " is read as ", collection.layout);
  if (train) collection = io::joined(std::move(collection), std::move(*train));

  const MatchRule rule = choose_rule(options, collection);
  io::CollectionRows rows = io::rows_for(metric_of(rule.distance), collection);
  subject.names = std::move(collection.names);
  for (const RowSource& image : rows.images) subject.rows.push_back(image.rows);
  subject.distance = rule.distance;
  subject.bits = rows.bits;
  const Range share = share_of(options, subject);
  PairList pairs = subject.pairs.slice(share);
  return {std::move(subject), std::move(rows), rule, share, std::move(pairs)};
}

/// Images that are in no pair stay unread, as they do without --shard.
void mark_part(const Input& input, Job& job) {
  const io::MatchSubject& subject = input.subject;
  std::vector<RowSource> paired;
  for (const std::int32_t image : subject.pairs.images())
    paired.push_back(input.rows.images[image]);
  job.mark_part(input.share, subject.pairs.size(), input.rows.format, subject.names, subject.rows,
                subject.pairs, paired);
}

template <class Matcher, class BackEndOptions, class... Context>
void match_with(const Input& input, Index memory_limit, BackEndOptions options,
                const PairSink& sink, Timings& timings, Context&... context) {
  const CollectionJob job{input.rows.images, input.pairs};
  const CollectionPlan plan =
      plan_collection(job, Matcher::bytes_per_row(input.rows.format), memory_limit);
  log::detail("up to ", plan.held_rows, " descriptors and ", plan.window_pairs, " pairs at once");
  options.scratch_bytes = plan.scratch_bytes;
  Matcher matcher(context..., input.rows.format, input.rule, options, timings);
  match_collection(matcher, job, plan, sink, timings);
}

void match_on(BackEnd back_end, const Input& input, const PairSink& sink, const Progress& progress,
              Timings& timings) {
  back_end.cpu_options.progress = back_end.gpu_options.progress = progress;
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) {
      return match_with<cuda::CollectionMatcher>(input, back_end.memory_limit, back_end.gpu_options,
                                                 sink, timings, *back_end.gpu);
    }
  }
  match_with<cpu::CollectionMatcher>(input, back_end.memory_limit, back_end.cpu_options, sink,
                                     timings);
}

/// The reverse search of the mutual test covers only the few rows that matched.
Estimate estimate_of(double comparisons, const DescriptorFormat& format) {
  return {.cpu = comparisons / cpu::estimated_rate(format),
          .gpu = comparisons / cuda::estimated_rate(format)};
}

std::string rule_name(Distance distance) { return distance == Distance::hloc ? "hloc" : "colmap"; }

MatchMetric metric_name(const MatchRule& rule) {
  return rule.distance == Distance::hamming ? MatchMetric::hamming : MatchMetric::l2;
}

void record_parameters(const Options& options, const MatchRule& rule, io::Hdf5Result& result) {
  record(metric_name(rule), rule, result);
  if (options.rule) {
    result.attribute("metric", std::string("dot"));
    result.attribute("rule", rule_name(*options.rule));
  }
}

std::string summary_of(const Options& options, const Input& input, Index matches) {
  const auto& [metric, type, columns] = input.rows.format;
  return concat(
      matches, matches == 1 ? " match" : " matches", " in ", counted(input.pairs.size(), "pair"),
      " of ", counted(std::ssize(input.subject.names), "image"), " (",
      options.rule ? "rule " + rule_name(*options.rule) : name(metric_name(input.rule)), ", ",
      metric == Metric::hamming ? concat(input.rows.bits, " bits")
                                : concat(columns, " x ", name(type)),
      ", ", describe(input.rule), ")");
}

int run(const Options& options) {
  validate(options);
  Job job("featmatch", options.job, {options.in, options.train, options.pairs},
          destination_for(options.layout, options.job));
  Timings& timings = job.timings();
  const Input input = timed(timings.read, [&] { return open_input(options); });
  const io::MatchWriter writer = open_writer(options.layout, input.subject, job);
  if (io::Hdf5Result* result = job.hdf5()) record_parameters(options, input.rule, *result);
  if (job.writes_part()) mark_part(input, job);

  const double comparisons = input.subject.pairs.comparisons(input.subject.rows);
  const Estimate estimate = estimate_of(comparisons, input.rows.format);
  const BackEnd back_end =
      timed(timings.setup, [&] { return choose_back_end(options.job.back_end, estimate); });

  Index matches = 0;
  const PairList& pairs = input.pairs;
  ProgressBar bar(pairs.comparisons(input.subject.rows));
  const auto write = [&](const PairMatches& found) {
    const PhaseTimer timer(timings.write);
    if (job.destination().target.is_standard_stream()) bar.wipe();
    for (Index i = 0; i + 1 < std::ssize(found.offsets); ++i) {
      const Index count = found.offsets[i + 1] - found.offsets[i];
      writer.write(pairs[found.first_pair + i], found.matches.subspan(found.offsets[i], count));
      matches += count;
    }
  };
  match_on(back_end, input, write, bar.callback(), timings);
  bar.wipe();
  timed(timings.write, writer.commit);
  job.finish(summary_of(options, input, matches));
  return kExitDone;
}

}  // namespace

void add_featmatch(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("featmatch", "Match the descriptors of every image against every other image",
                  [options] { return run(*options); });
  subcommand.heading("Input (a source is FILE or FILE:/group)")
      .option("--in", "SOURCE", into(options->in, as_source),
              "HDF5 with descriptors and offsets, with a dataset per image or from hloc; or a "
              "COLMAP database")
      .option("--train", "SOURCE", into(options->train, as_source),
              "A second collection: match each image of --in with each of these")
      .option("--pairs", "FILE", into(options->pairs, as_source),
              "Match only these: two image names on each line, the query first")
      .flag("--transpose", options->transpose, "Read columns as descriptors")
      .flag("--no-transpose", options->no_transpose,
            "Read rows, where hloc's layout leaves it open")
      .excludes("--transpose", {"--no-transpose"});
  options->matching.declare(subcommand);
  const auto as_rule = one_of<Distance>({{"hloc", Distance::hloc}, {"colmap", Distance::colmap}});
  subcommand
      .option("--rule", "NAME", into(options->rule, as_rule),
              "hloc or colmap: rank by dot product and decide as that program does")
      .excludes("--rule", {"--metric", "--threshold", "--nearest"});
  options->job.declare(subcommand, "pairs");
  subcommand
      .option("--layout", "NAME", into(options->layout, as_match_layout),
              "plain (default), correspondence, or the match file of hloc, imc or colmap (text)")
      .examples({"gpudist featmatch --in features.h5 --mutual --out matches.h5",
                 "gpudist featmatch --in feats.h5 --pairs pairs.txt --rule hloc --ratio 0.8 "
                 "--layout hloc --out matches.h5",
                 "gpudist featmatch --in database.db --rule colmap --layout colmap --out "
                 "matches.txt"});
}

}  // namespace gpudist::app
