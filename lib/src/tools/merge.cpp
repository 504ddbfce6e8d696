#include <algorithm>

#include "gpudist/problems/overlap.hpp"
#include "io/parts/match_parts.hpp"
#include "io/results/list_writer.hpp"
#include "neighbours/match_layout.hpp"

namespace gpudist {
namespace {

void refuse_unless_of(std::string_view subcommand, const char* field, const io::Part& part) {
  if (part.subcommand() == subcommand) return;
  throw InputError(field, " is for the parts of ", subcommand, ", but ", part.source.text(),
                   " is a part of ", part.subcommand(), "; leave the option out");
}

/// The layout that was asked for, or else the shards'. Refuses one that needs other pairs.
MatchLayout merged_layout(const io::Part& part, std::optional<MatchLayout> asked) {
  const std::string stored = part.text("shard_layout");
  const auto* entry = std::ranges::find(kMatchLayouts, stored);
  if (entry == kMatchLayouts.end())
    part.refuse_damaged("names the unknown layout '" + stored + "'");
  const MatchLayout layout =
      asked.value_or(static_cast<MatchLayout>(entry - kMatchLayouts.begin()));
  if ((layout == MatchLayout::correspondence) != (stored == "correspondence")) {
    throw InputError(part.source.text(), " holds the pairs of `layout = ", stored,
                     "`, and `layout = ", name(layout),
                     "` needs others; run the shards with `layout = ", name(layout), "`");
  }
  return layout;
}

/// Only the CPU's code path counts: a GPU's depends on the size of the shard, and changes no bit.
std::string back_end_of(const io::Part& part) {
  const Timings& timings = part.timings;
  return concat(timings.device, timings.device == "cpu" ? " (" + timings.kernel + ")" : "",
                " with gpudist ", part.version);
}

void warn_of_mixed_back_ends(const io::Parts& parts, const Run& run) {
  const io::Part* first = nullptr;
  for (const io::Part& part : parts) {
    if (part.range.count == 0) continue;
    if (first == nullptr) first = &part;
    if (back_end_of(part) == back_end_of(*first)) continue;
    return run.log(LogLevel::warning,
                   "the parts come from different back ends: ", first->source.text(), " from ",
                   back_end_of(*first), ", ", part.source.text(), " from ", back_end_of(part),
                   "; floats may differ from an unsharded run's, within the stated error");
  }
}

/// Reading, writing and the total stay the merge's own.
void add_work_of(const io::Parts& parts, Timings& timings) {
  std::vector<std::string> devices;
  std::vector<std::string> kernels;
  const auto note = [](std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const io::Part& part : parts) {
    if (part.range.count == 0 && part.items() > 0) continue;
    note(devices, part.timings.device);
    note(kernels, part.timings.kernel);
    timings.setup += part.timings.setup;
    timings.upload += part.timings.upload;
    timings.compute += part.timings.compute;
    timings.download += part.timings.download;
  }
  timings.device = join(devices, " + ");
  timings.kernel = join(kernels, " + ");
}

/// For a result whose datasets all have a row for each item.
void stack(const io::Parts& parts, io::PartReading reading, io::ResultWriter& result) {
  for (auto [name, info] : parts[0].datasets) {
    if (!info.type || info.shape.empty()) parts[0].refuse_damaged("has no rows in " + name);
    info.shape[0] = parts[0].items();
    result.create(name, info.type.value(), info.shape);
  }
  io::for_each_block(parts, reading,
                     [&](const io::Part& /*part*/, const Block& block) { result.write(block); });
}

/// For knn within a radius.
void join_lists(const io::Parts& parts, io::PartReading reading, io::ResultWriter& result) {
  io::ListWriter lists(result, {0, parts[0].items()},
                       parts[0].dataset("distance").type.value_or(ScalarType::float64));
  for (const io::Part& part : parts) {
    const io::Hdf5Object group = part.open();
    const Shape& shape = part.dataset("index").shape;
    io::PartRows offsets(part, group, "offsets", part.range.count + 1, reading);
    io::PartRows indices(part, group, "index", shape.empty() ? 0 : shape[0], reading);
    io::PartRows distances(part, group, "distance", shape[0], reading);
    Index start = offsets.next(1).indices(1)[0];
    for (Index query = 0; query < part.range.count; ++query) {
      const Index end = offsets.next(1).indices(1)[0];
      if (start < 0 || end < start) part.refuse_damaged("has offsets that do not rise");
      const std::span rows = indices.next(end - start).indices(1);
      const Array values = distances.next(end - start).window();
      for (Index i = 0; i < end - start; ++i) lists.add(rows[i], values.at(i));
      lists.end_list();
      start = end;
    }
  }
}

/// Fills expdist's matrix a band of rows at a time, each in one pass over the parts.
void gather_matrix(const io::Parts& parts, io::PartReading reading, Index memory_limit,
                   io::ResultWriter& result) {
  const Index sets = parts[0].integer("shard_sets");
  if (sets < 0 || sets > kMostSets || sets * (sets + 1) / 2 != parts[0].items()) {
    parts[0].refuse_damaged(
        concat("claims ", parts[0].items(), " pairs of ", counted(sets, "set")));
  }
  result.create("cost", ScalarType::float64, {sets, sets});
  std::vector<double> band;
  for (Index first = 0, rows = 0; first < sets; first += rows) {
    rows = std::clamp<Index>(memory_limit / 2 / (sets * kBytesOf<double>), 1, sets - first);
    band.resize(rows * sets);
    io::for_each_block(parts, reading, [&](const io::Part& part, const Block& block) {
      const std::span pairs = block["pairs"].values<Index>();
      const std::span cost = block["cost"].values<double>();
      if (pairs.size() != 2 * cost.size()) part.refuse_damaged("has no pair for each cost");
      for (std::size_t i = 0; i < cost.size(); ++i) {
        const Index a = pairs[2 * i];
        const Index b = pairs[2 * i + 1];
        if (a < 0 || a > b || b >= sets)
          part.refuse_damaged(concat("has the impossible pair (", a, ", ", b, ")"));
        if (a >= first && a < first + rows) band[(a - first) * sets + b] = cost[i];
        if (b >= first && b < first + rows) band[(b - first) * sets + a] = cost[i];
      }
    });
    result.write({first, {Array::of("cost", band, {rows, sets})}});
  }
}

void replay(const io::Parts& parts, io::PartReading reading, MatchLayout layout, Run& run) {
  const io::MatchSubject subject = io::read_subject(parts, reading);
  if (layout == MatchLayout::correspondence &&
      subject.pairs != PairList::square(static_cast<std::int32_t>(subject.names.size()))) {
    throw InputError("the parts of ", parts[0].source.text(), " are damaged: they do not ",
                     "pair every image with every image; run the shards again");
  }
  std::optional<io::ColmapMatches> tables;
  if (const io::TargetDatabase database = open_database(run))
    tables.emplace(database, subject, run.may_overwrite());
  const io::MatchWriter writer = tables ? writer_of(*tables) : open_writer(layout, subject, run);
  io::replay_matches(parts, subject, reading, writer);
  writer.commit();
}

}  // namespace

Result solve(Context& context, Merge job, const Output& output) {
  require_field(!output.shard, "shard", "left out of a merge");
  const io::hdf5::Quiet quiet;
  const io::Parts parts = io::open_parts(job.parts);
  const io::Part& first = parts[0];
  const std::string subcommand = first.subcommand();
  if (!io::has_schema(subcommand)) {
    throw InputError(first.source.text(), " is a part of '", subcommand,
                     "', which this gpudist cannot merge; use the gpudist that wrote it");
  }
  if (job.layout) refuse_unless_of("featmatch", "`layout`", first);
  if (job.all) refuse_unless_of("match2nn", "`all`", first);
  const MatchLayout layout =
      subcommand == "featmatch" ? merged_layout(first, job.layout) : MatchLayout::plain;

  std::vector<std::optional<Source>> sources(job.parts.begin(), job.parts.end());
  Run::Inputs inputs(sources.size());
  std::ranges::transform(sources, inputs.begin(), [](auto& source) { return &source; });
  Run run("merge", context, output, inputs, destination_for(layout, output));
  Timings& timings = run.timings();
  const io::PartReading reading{run.block_bytes(), timings.read};
  const Stopwatch merging;
  if (run.writes(io::Destination::Format::database)) {
    refuse_unless_of("featmatch", "a database as `out`", first);
  } else if (layout <= MatchLayout::correspondence) {
    for (const auto& [name, value] : first.attributes) run.result().attribute(name, value);
    if (job.all) run.result().attribute("shard_all", true);
  }
  if (subcommand == "featmatch") {
    replay(parts, reading, layout, run);
  } else if (subcommand == "expdist" && first.datasets.contains("pairs") && !run.writes_text()) {
    gather_matrix(parts, reading, run.back_end().memory_limit(), run.result());
  } else if (subcommand == "knn" && first.datasets.contains("offsets")) {
    join_lists(parts, reading, run.result());
  } else {
    stack(parts, reading, run.result());
  }
  timings.write = merging.seconds() - timings.read;
  add_work_of(parts, timings);
  warn_of_mixed_back_ends(parts, run);
  return run.finish(concat(counted(std::ssize(parts), "part"), " of ", subcommand));
}

}  // namespace gpudist
