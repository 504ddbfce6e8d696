#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/collections/collection.hpp"
#include "io/records/record.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "neighbours/collection.hpp"
#include "neighbours/cpu/collection_matcher.hpp"
#include "neighbours/match_graph.hpp"
#include "neighbours/match_layout.hpp"
#include "neighbours/match_tests.hpp"
#include "neighbours/pair_choice.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

struct Input {
  io::MatchSubject subject;
  io::CollectionRows rows;
  std::vector<RowSource> keypoints;  ///< none, unless they are needed
  MatchRule rule;
  Verification verification;
  Range share;     ///< of the subject's pairs
  PairList pairs;  ///< those that are to be matched
};

void validate(const Featmatch& job, const Output& output) {
  if (!job.in) throw InputError("no input; give a collection of images with `in = FILE`");
  if (job.layout == MatchLayout::correspondence &&
      (job.train || job.pairs || job.sequential || job.top)) {
    throw InputError(
        "`layout = correspondence` matches each image of `in` with all of them; leave ",
        "out `train`, `pairs`, `sequential` and `top`, or choose another layout");
  }
  if (job.rule && (job.metric || job.tests.threshold || job.tests.nearest)) {
    throw InputError("`rule` excludes `metric`, `threshold` and `nearest`");
  }
  if (job.pairs && (job.sequential || job.top))
    throw InputError("`pairs` excludes `sequential` and `top`");
  if (job.train && job.sequential)
    throw InputError("`sequential` is for one collection; leave out `train`");
  if (job.top.has_value() != job.global.has_value())
    throw InputError("`top` and `global` go together; give both");
  if (job.train_keypoints && !job.train)
    throw InputError("`train_keypoints` are those of `train`; give that too");
  require_field(job.sequential.value_or(1) > 0, "sequential", "at least 1");
  require_field(job.top.value_or(1) > 0, "top", "at least 1");
  require_field(job.min_inliers.value_or(1) > 0, "min_inliers", "at least 1");
  require_field(job.max_error.value_or(1) >= 1e-9 && job.max_error <= 1e9, "max_error",
                "from 1e-9 to 1e9");
  require_field(!job.image || !output.shard, "image",
                "left out with `shard`, which sees only some pairs");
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
    const auto values =
        io::as_doubles(image.type, &bytes[row * image.rows.row_bytes], image.columns);
    const double length =
        std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    if (length == 0 || !std::isfinite(length) || std::abs(length - 1) <= kSlack) continue;
    throw InputError("`rule = hloc` is for descriptors of length 1, but row ", row, " of ",
                     image.name, " has length ", length,
                     "; `ratio = 0.8` `mutual` suits any descriptors");
  }
}

MatchRule choose_rule(const Featmatch& job, const io::Collection& collection) {
  if (!job.rule) return rule_for(job.metric, job.tests, collection.images);
  const io::MatrixSource& widest = collection.widest_image();
  if (job.rule == Featmatch::Rule::hloc) {
    std::ranges::for_each(collection.images, require_unit_length);
    return hloc_rule(rule_of(job.tests));
  }
  if (widest.type != ScalarType::uint8) {
    throw InputError("`rule = colmap` is for COLMAP's uint8 SIFT, but ", widest.name, " holds ",
                     name(widest.type), "; use `ratio = 0.8` `mutual` instead");
  }
  return colmap_rule(rule_of(job.tests));
}

/// The correspondence matrix is divided by whole rows, so that a shard can print its own.
Range share_of(const Featmatch& job, const io::MatchSubject& subject, Shard shard) {
  if (job.layout != MatchLayout::correspondence) {
    return subject.pairs.share_of(shard, subject.rows);
  }
  const Index images = std::ssize(subject.rows);
  const Range rows = shard.of(
      images, [&](Index row) { return subject.pairs.comparisons(subject.rows, row * images); });
  return {rows.first * images, rows.count * images};
}

/// Keypoints from 0 to 1 would all be one place, and no pair would have a geometry.
void require_pixels(std::span<const RowSource> keypoints, const Verification& options) {
  const RowSource& fullest = *std::ranges::max_element(keypoints, {}, &RowSource::rows);
  if (fullest.rows < std::max<Index>(options.min_inliers, 8)) return;
  std::vector<Keypoint> points(fullest.rows);
  fullest.read(0, fullest.rows, reinterpret_cast<std::uint8_t*>(points.data()));
  const auto [left, right] = std::ranges::minmax(points, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Keypoint::y);
  const double extent = std::max(right.x - left.x, bottom.y - top.y);
  if (extent > 2 * options.max_error) return;
  throw InputError("an image's ", fullest.rows, " keypoints all lie within ", extent,
                   ", and `max_error` is ", options.max_error,
                   "; give `keypoints` in pixels, or `max_error` in their unit");
}

/// By default they are those of the database that is written to, as its models must fit them.
void add_keypoints(Input& input, const Featmatch& job, const io::Collection& collection,
                   bool is_train, const io::TargetDatabase& database) {
  const std::optional<Source>& given = is_train ? job.train_keypoints : job.keypoints;
  io::KeypointInput where{(is_train ? job.train : job.in).value(), !given && !database,
                          is_train ? "train_keypoints" : "keypoints"};
  if (!where.has_descriptors) where.source = given ? *given : Source(database->name(), "");
  const std::vector<std::int32_t> paired = input.subject.pairs.images();
  const Index first = std::ssize(input.keypoints);
  const auto is_paired = [&](Index image) {
    return std::ranges::binary_search(paired, first + image);
  };
  std::ranges::move(
      io::open_keypoints(where, collection, is_paired, job.transpose.value_or(false), database),
      std::back_inserter(input.keypoints));
}

Input open_input(const Featmatch& job, const Context& context, const Run& run,
                 const io::TargetDatabase& database) {
  io::Collection collection = io::open_collection(job.in.value(), job.transpose, database);
  std::optional<io::Collection> train;
  if (job.train) train = io::open_collection(*job.train, job.transpose, database);
  Input input{{.first_train = std::ssize(collection.images),
               .pairs = choose_pairs(job, context, collection, train),
               .is_verified = job.verify || job.max_error || job.min_inliers || database}};
  io::MatchSubject& subject = input.subject;
  run.log(LogLevel::detail, collection.name, " is read as ", collection.layout);
  input.verification.max_error = job.max_error.value_or(input.verification.max_error);
  input.verification.min_inliers = job.min_inliers.value_or(input.verification.min_inliers);
  if (subject.is_verified || (job.image && subject.pairs.size() == 1)) {
    add_keypoints(input, job, collection, false, database);
    if (train) add_keypoints(input, job, *train, true, database);
    if (subject.is_verified) require_pixels(input.keypoints, input.verification);
  } else if (job.keypoints || job.train_keypoints) {
    throw InputError("`keypoints` are for `verify`; add that, or leave them out");
  }
  if (train) collection = io::joined(std::move(collection), std::move(*train));

  input.rule = choose_rule(job, collection);
  input.rows = io::rows_for(metric_of(input.rule.distance), collection);
  subject.names = std::move(collection.names);
  for (const RowSource& image : input.rows.images) subject.rows.push_back(image.rows);
  subject.distance = input.rule.distance;
  subject.bits = input.rows.bits;
  input.share = share_of(job, subject, run.shard());
  input.pairs = subject.pairs.slice(input.share);
  return input;
}

/// The pairs that the database has already go straight into the graph.
PairList new_pairs(const PairList& pairs, io::ColmapMatches& tables, MatchGraph& graph) {
  PairList left;
  for (Index i = 0; i < pairs.size(); ++i) {
    if (tables.takes(pairs[i])) {
      left.add(pairs[i]);
    } else {
      graph.add(pairs[i], tables.inliers_of(pairs[i]));
    }
  }
  return left;
}

void record_options(const Input& input, io::ResultWriter& result) {
  record(input.rule, result);
  if (!input.subject.is_verified) return;
  result.attribute("verify", true);
  result.attribute("max_error", input.verification.max_error);
  result.attribute("min_inliers", input.verification.min_inliers);
}

Estimate estimate_of(const Input& input) {
  // Seconds for a pair, on one thread and on a GPU.
  constexpr double kVerifyingOnCpu = 1e-3;
  constexpr double kVerifyingOnGpu = 1e-5;
  const io::MatchSubject& subject = input.subject;
  // All shards must choose alike. The reverse search covers only the few rows that matched.
  const PairList& pairs = input.share.count < subject.pairs.size() ? subject.pairs : input.pairs;
  Estimate estimate = gpudist::estimate_of(pairs.comparisons(subject.rows),
                                           std::reduce(subject.rows.begin(), subject.rows.end()),
                                           input.rows.format);
  const auto verified = static_cast<double>(subject.is_verified ? pairs.size() : 0);
  estimate.cpu += verified * kVerifyingOnCpu / usable_cpus();
  estimate.gpu += verified * kVerifyingOnGpu;
  return estimate;
}

/// Images that are in no pair stay unread, as they do without `shard`.
void mark_part(const Input& input, Run& run) {
  const io::MatchSubject& subject = input.subject;
  std::vector<RowSource> paired;
  for (const std::int32_t image : subject.pairs.images()) {
    paired.push_back(input.rows.images[image]);
    if (subject.is_verified) paired.push_back(input.keypoints[image]);
  }
  run.mark_part(input.share, subject.pairs.size(), input.rows.format, subject.names, subject.rows,
                subject.pairs, paired);
}

template <class Options, class... Gpu>
void match_images(const Input& input, Run& run, const PairSink& sink, Options options,
                  Gpu&... gpu) {
  using Matcher =
      std::conditional_t<sizeof...(Gpu) == 0, cpu::CollectionMatcher, cuda::CollectionMatcher>;
  CollectionJob job{input.rows.images, input.pairs};
  if (input.subject.is_verified) job.keypoints = input.keypoints;
  const CollectionPlan plan = plan_collection(
      job,
      Matcher::bytes_per_row(input.rows.format) + (job.keypoints.empty() ? 0 : kBytesOf<Keypoint>),
      run.back_end().memory_limit());
  run.log(LogLevel::detail, "up to ", plan.held_rows, " descriptors and ", plan.window_pairs,
          " pairs at once");
  options.scratch_bytes = plan.scratch_bytes;
  std::optional<BlockReader> held;
  std::optional<BlockReader> held_keypoints;
  Matcher matcher(gpu..., input.rows.format, input.rule, options, run.timings());
  const auto hold = [&](std::span<const Index> offsets, const RowSource& rows) {
    matcher.hold(offsets, held.emplace(run.back_end(), rows, rows.rows).load({0, rows.rows}));
  };
  const auto verify_by = [&](const RowSource& rows) {
    const RowBlock block =
        held_keypoints.emplace(run.back_end(), rows, rows.rows).load({0, rows.rows});
    matcher.verify_by(reinterpret_cast<const Keypoint*>(block.data), input.verification);
  };
  match_collection({hold, std::bind_front(&Matcher::match, &matcher), verify_by}, job, plan, sink,
                   run.timings());
}

}  // namespace

ImageMatches solve(Context& context, Featmatch job, const Output& output) {
  validate(job, output);
  Run run("featmatch", context, output,
          {&job.in, &job.train, &job.pairs, &job.global, &job.keypoints, &job.train_keypoints},
          destination_for(job.layout, output));
  Timings& timings = run.timings();
  std::optional<io::OutputFile> image = run.open_image(job.image);
  const io::TargetDatabase database = open_database(run);
  Input input = timed(timings.read, [&] { return open_input(job, context, run, database); });
  const io::MatchSubject& subject = input.subject;
  MatchGraph graph(subject, input.verification.min_inliers, image.has_value());
  std::optional<io::ColmapMatches> tables;
  if (database) {
    input.pairs =
        new_pairs(input.pairs, tables.emplace(database, subject, output.overwrite), graph);
  }
  const io::MatchWriter writer =
      tables ? writer_of(*tables) : open_writer(job.layout, subject, run);
  if (!tables && (job.layout <= MatchLayout::correspondence || run.writes_part()))
    record_options(input, run.result());
  if (run.writes_part()) mark_part(input, run);

  run.back_end().choose(estimate_of(input), input.pairs.comparisons(subject.rows));
  Index matches = 0;
  Index verified = 0;
  std::optional<io::Picture> picture;
  const PairSink write = [&](const PairMatches& batch) {
    const PhaseTimer timer(timings.write);
    if (run.writes_text()) run.clear_progress();
    for (Index i = 0; i < batch.pairs(); ++i) {
      const MatchedPair found = batch.at(i, input.pairs[batch.first_pair + i]);
      writer.write(found);
      graph.add(found.images, std::ssize(found.matches));
      matches += std::ssize(found.matches);
      verified += found.two_view.geometry == TwoView::kNone ? 0 : 1;
      if (image && subject.pairs.size() == 1) picture = picture_of(found, subject, input.keypoints);
    }
  };
  run.back_end().dispatch(
      [&](const auto& options, auto&... gpu) { match_images(input, run, write, options, gpu...); });
  if (image) image->write(io::encode_png(picture ? *picture : graph.picture()));
  timed(timings.write, writer.commit);

  if (const Index skipped = input.share.count - input.pairs.size(); skipped > 0)
    run.remark(concat("skipped ", counted(skipped, "pair"),
                      " that the database has; `overwrite` renews them"));
  if (subject.is_verified && !run.is_sharded()) {
    if (const auto groups = graph.groups(); groups.size() > 1)
      run.remark(concat("the images fall into ", groups.size(), " groups, the largest of ",
                        groups[0].size()));
  }
  const DescriptorFormat& format = input.rows.format;
  const std::string layout = format.metric == Metric::hamming
                                 ? concat(input.rows.bits, " bits")
                                 : concat(format.columns, " x ", name(format.type));
  const Result result = run.finish(
      concat(matches, matches == 1 ? " match" : " matches", " in ",
             subject.is_verified ? concat(verified, " verified of ") : "",
             counted(input.pairs.size(), "pair"), " of ",
             counted(std::ssize(subject.rows), "image"), " (", describe(input.rule, layout), ")"));
  if (image) image->commit();
  return {result};
}

}  // namespace gpudist
