#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/collections/collection.hpp"
#include "io/records/record.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "neighbours/collection.hpp"
#include "neighbours/cpu/collection_matcher.hpp"
#include "neighbours/match_layout.hpp"
#include "neighbours/match_tests.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

struct Input {
  io::MatchSubject subject;
  io::CollectionRows rows;
  MatchRule rule;
  Range share;     ///< of the subject's pairs
  PairList pairs;  ///< those of the share
};

void validate(const Featmatch& job) {
  if (!job.in) throw InputError("no input; give a collection of images with `in = FILE`");
  if (job.layout == MatchLayout::correspondence && (job.train || job.pairs)) {
    throw InputError(
        "`layout = correspondence` matches each image of `in` with all of them; leave ",
        "out `train` and `pairs`, or choose another layout");
  }
  if (job.rule && (job.metric || job.tests.threshold || job.tests.nearest)) {
    throw InputError("`rule` excludes `metric`, `threshold` and `nearest`");
  }
}

PairList choose_pairs(const Featmatch& job, const io::Collection& first,
                      const std::optional<io::Collection>& train) {
  const auto count = static_cast<std::int32_t>(first.images.size());
  if (job.pairs) return io::read_pairs(*job.pairs, first, train ? &*train : nullptr);
  if (train)
    return PairList::across(count, count + static_cast<std::int32_t>(train->images.size()));
  return job.layout == MatchLayout::correspondence ? PairList::square(count) : PairList::all(count);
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

Input open_input(const Featmatch& job, const Run& run) {
  io::Collection collection = io::open_collection(job.in.value(), job.transpose);
  std::optional<io::Collection> train;
  if (job.train) train = io::open_collection(*job.train, job.transpose);
  io::MatchSubject subject{.first_train = std::ssize(collection.images),
                           .pairs = choose_pairs(job, collection, train)};
  run.log(LogLevel::detail, collection.name, " is read as ", collection.layout);
  if (train) collection = io::joined(std::move(collection), std::move(*train));

  const MatchRule rule = choose_rule(job, collection);
  io::CollectionRows rows = io::rows_for(metric_of(rule.distance), collection);
  subject.names = std::move(collection.names);
  for (const RowSource& image : rows.images) subject.rows.push_back(image.rows);
  subject.distance = rule.distance;
  subject.bits = rows.bits;
  const Range share = share_of(job, subject, run.shard());
  PairList pairs = subject.pairs.slice(share);
  return {std::move(subject), std::move(rows), rule, share, std::move(pairs)};
}

/// Images that are in no pair stay unread, as they do without `shard`.
void mark_part(const Input& input, Run& run) {
  const io::MatchSubject& subject = input.subject;
  std::vector<RowSource> paired;
  for (const std::int32_t image : subject.pairs.images())
    paired.push_back(input.rows.images[image]);
  run.mark_part(input.share, subject.pairs.size(), input.rows.format, subject.names, subject.rows,
                subject.pairs, paired);
}

template <class Options, class... Gpu>
void match_images(const Input& input, Run& run, const PairSink& sink, Options options,
                  Gpu&... gpu) {
  using Matcher =
      std::conditional_t<sizeof...(Gpu) == 0, cpu::CollectionMatcher, cuda::CollectionMatcher>;
  const CollectionJob job{input.rows.images, input.pairs};
  const CollectionPlan plan = plan_collection(job, Matcher::bytes_per_row(input.rows.format),
                                              run.back_end().memory_limit());
  run.log(LogLevel::detail, "up to ", plan.held_rows, " descriptors and ", plan.window_pairs,
          " pairs at once");
  options.scratch_bytes = plan.scratch_bytes;
  std::optional<BlockReader> held;
  Matcher matcher(gpu..., input.rows.format, input.rule, options, run.timings());
  const auto hold = [&](std::span<const Index> offsets, const RowSource& rows) {
    matcher.hold(offsets, held.emplace(run.back_end(), rows, rows.rows).load({0, rows.rows}));
  };
  match_collection({hold, std::bind_front(&Matcher::match, &matcher)}, job, plan, sink,
                   run.timings());
}

}  // namespace

ImageMatches solve(Context& context, Featmatch job, const Output& output) {
  validate(job);
  Run run("featmatch", context, output, {&job.in, &job.train, &job.pairs},
          destination_for(job.layout, output));
  Timings& timings = run.timings();
  const Input input = timed(timings.read, [&] { return open_input(job, run); });
  const std::vector<Index>& rows = input.subject.rows;
  const io::MatchWriter writer = open_writer(job.layout, input.subject, run);
  if (job.layout <= MatchLayout::correspondence || run.writes_part())
    record(input.rule, run.result());
  if (run.writes_part()) mark_part(input, run);

  // The reverse search of the mutual test covers only the few rows that matched.
  const DescriptorFormat& format = input.rows.format;
  run.back_end().choose(estimate_of(input.subject.pairs.comparisons(rows),
                                    std::reduce(rows.begin(), rows.end()), format),
                        input.pairs.comparisons(rows));
  Index matches = 0;
  const PairSink write = [&](const PairMatches& found) {
    const PhaseTimer timer(timings.write);
    if (run.writes_text()) run.clear_progress();
    for (Index i = 0; i + 1 < std::ssize(found.offsets); ++i) {
      const Index count = found.offsets[i + 1] - found.offsets[i];
      writer.write(input.pairs[found.first_pair + i],
                   found.matches.subspan(found.offsets[i], count));
      matches += count;
    }
  };
  run.back_end().dispatch(
      [&](const auto& options, auto&... gpu) { match_images(input, run, write, options, gpu...); });
  timed(timings.write, writer.commit);
  const std::string layout = format.metric == Metric::hamming
                                 ? concat(input.rows.bits, " bits")
                                 : concat(format.columns, " x ", name(format.type));
  return {run.finish(concat(
      matches, matches == 1 ? " match" : " matches", " in ", counted(input.pairs.size(), "pair"),
      " of ", counted(std::ssize(rows), "image"), " (", describe(input.rule, layout), ")"))};
}

}  // namespace gpudist
