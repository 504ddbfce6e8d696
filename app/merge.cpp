#include "merge.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "log.hpp"
#include "option_values.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  std::vector<io::Source> parts;
  std::optional<MatchLayout> layout;
  bool all = false;
  JobOptions job;
};

struct Merger {
  std::string_view subcommand;
  void (*merge)(const Merge&);
};

constexpr std::array kMergers{
    Merger{"match2nn", merge_match2nn}, Merger{"featmatch", merge_featmatch},
    Merger{"expdist", merge_expdist},   Merger{"register", merge_register},
    Merger{"pairwise", merge_pairwise}, Merger{"knn", merge_knn}};

const Merger& merger_for(const io::Part& part) {
  const auto* merger = std::ranges::find(kMergers, part.subcommand(), &Merger::subcommand);
  if (merger != kMergers.end()) return *merger;
  throw InputError(part.source.text(), " is a part of '", part.subcommand(),
                   "', which this gpudist cannot merge; use the gpudist that wrote it");
}

void refuse_unless_of(std::string_view subcommand, const char* option, const io::Part& part) {
  if (part.subcommand() == subcommand) return;
  throw InputError(option, " is for the parts of ", subcommand, ", but ", part.source.text(),
                   " is a part of ", part.subcommand(), "; leave the option out");
}

/// Only the CPU's code path counts: a GPU's depends on the size of the shard, and changes no bit.
std::string back_end_of(const io::Part& part) {
  const Timings& timings = part.timings;
  return concat(timings.device, timings.device == "cpu" ? " (" + timings.kernel + ")" : "",
                " with gpudist ", part.version);
}

void warn_of_mixed_back_ends(const io::Parts& parts) {
  const io::Part* first = nullptr;
  for (const io::Part& part : parts) {
    if (part.range.count == 0) continue;
    if (first == nullptr) first = &part;
    if (back_end_of(part) == back_end_of(*first)) continue;
    return log::warning("the parts come from different back ends: ", first->source.text(), " from ",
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

int run(const Options& options) {
  const io::Parts parts = io::open_parts(options.parts);
  const io::Part& first = parts[0];
  const Merger& merger = merger_for(first);
  if (options.layout) refuse_unless_of("featmatch", "--layout", first);
  if (options.all) refuse_unless_of("match2nn", "--all", first);
  const MatchLayout layout =
      merger.subcommand == "featmatch" ? merged_layout(first, options.layout) : MatchLayout::plain;

  Job job("merge", options.job, {options.parts.begin(), options.parts.end()},
          destination_for(layout, options.job));
  Timings& timings = job.timings();
  const Index memory_limit = options.job.back_end.memory_limit.value_or(usable_memory() / 2);
  const io::PartReading reading{options.job.block_bytes(), timings.read};
  const Stopwatch merging;
  merger.merge({parts, job, reading, memory_limit, layout, options.all});
  timings.write = merging.seconds() - timings.read;
  if (io::Hdf5Result* result = job.hdf5()) io::copy_parameters(parts, *result);
  add_work_of(parts, timings);
  warn_of_mixed_back_ends(parts);
  job.finish(concat(counted(std::ssize(parts), "part"), " of ", merger.subcommand));
  return kExitDone;
}

}  // namespace

void Merge::stack(const std::vector<std::string>& header, const Printer& print) const {
  job.open_output(header);
  io::Hdf5Result* result = job.hdf5();
  if (result == nullptr) {
    return io::for_each_block(parts, reading, [&](const io::PartBlock& block) {
      for (Index row = 0; row < block.items.count; ++row) print(block, row, *job.csv());
    });
  }
  for (auto [name, info] : parts[0].datasets) {
    if (!info.type || info.shape.empty()) parts[0].refuse_damaged("has no rows in " + name);
    info.shape[0] = parts[0].items();
    result->create(name, *info.type, info.shape);
  }
  io::for_each_block(parts, reading, [&](const io::PartBlock& block) {
    for (const auto& [name, rows] : block.datasets) {
      result->write(name, block.items.first, rows.bytes());
    }
  });
}

Merge::Printer print_datasets(std::vector<std::string> names) {
  return [datasets = std::move(names)](const io::PartBlock& block, Index row, io::CsvWriter& csv) {
    for (const std::string& name : datasets) block.at(name).print(row, csv);
    csv.end_row();
  };
}

void add_merge(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  const auto add_part = [options](const std::string& text) {
    options->parts.push_back(as_source(text));
  };
  Subcommand subcommand =
      program.add("merge", "Join the parts that --shard wrote into the result of the whole job",
                  [options] { return run(*options); });
  subcommand.arguments("PART", "SOURCE", add_part, "Every HDF5 part of one job, in any order")
      .option("--memory-limit", "SIZE", into(options->job.back_end.memory_limit, as_size),
              "Cap on working memory, such as 512M");
  options->job.declare_output(subcommand);
  subcommand
      .option("--layout", "NAME", into(options->layout, as_match_layout),
              "For featmatch: plain, correspondence, hloc, imc or colmap (default: the shards')")
      .flag("--all", options->all, "For match2nn in CSV: list unmatched queries too")
      .examples({"gpudist merge part0.h5 part1.h5 --out result.h5",
                 "gpudist merge parts/*.h5 --out result.csv",
                 "gpudist merge parts/*.h5 --layout hloc --out matches.h5"});
}

}  // namespace gpudist::app
