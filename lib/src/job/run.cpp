#include "job/run.hpp"

#include <algorithm>
#include <iomanip>

#include "io/input_policy.hpp"
#include "io/results/guards.hpp"
#include "log.hpp"
#include "option_values.hpp"

namespace gpudist {

void JobOptions::declare(Subcommand& subcommand, const std::string& shard_items) {
  back_end.declare(subcommand);
  if (shard_items.empty()) {
    const auto refuse = [](const std::string& /*text*/) {
      throw InputError("this subcommand cannot be split into shards; leave the option out");
    };
    subcommand.heading("").option("`shard`", "I/N", refuse, "");  // not shown in the help
  } else {
    subcommand.option("`shard`", "I/N", into(shard, as_shard),
                      concat("Do part I, from 0, of N: some of the ", shard_items,
                             "; `merge()` joins HDF5 parts"));
  }
  declare_output(subcommand);
}

void JobOptions::declare_output(Subcommand& subcommand) {
  subcommand.heading("Output")
      .option("`out`", "FILE", into(out, as_text),
              "A .h5, .csv or .tsv file, or FILE.h5:/group (default: CSV on standard output)")
      .flag("`overwrite`", overwrite,
            "Replace a file that holds other data, unless this run reads it")
      .option("`timings`", "FILE", into(timings_file, as_text),
              "Append this run's timings to a CSV file");
}

Index JobOptions::block_bytes() const {
  constexpr Index kLargestBlock = 4 * kMiB;
  return std::clamp<Index>(back_end.memory_limit.value_or(kGiB) / 8, 1, kLargestBlock);
}

Job::Job(std::string subcommand, const JobOptions& options,
         const std::vector<std::optional<io::Source>>& inputs)
    : Job(std::move(subcommand), options, inputs, io::Destination::parse(options.out)) {}

Job::Job(std::string subcommand, const JobOptions& options,
         const std::vector<std::optional<io::Source>>& inputs, io::Destination destination)
    : subcommand_(std::move(subcommand)),
      destination_(std::move(destination)),
      shard_(options.shard),
      block_bytes_(options.block_bytes()) {
  io::input_policy().memory_limit = options.back_end.memory_limit;
  for (const std::optional<io::Source>& input : inputs) {
    if (input) inputs_.push_back(*input);
  }
  guarded_ = inputs_;
  if (const std::optional<std::string> file = config_file()) guarded_.push_back({*file, ""});
  destination_.overwrite = options.overwrite;
  io::refuse_overwriting(destination_, guarded_, subcommand_);
  if (!destination_.target.is_standard_stream()) {
    outputs_.emplace_back("`out`", destination_.target.file);
  }
  if (options.timings_file) {
    add_output("`timings`", *options.timings_file);
    timings_log_.emplace(*options.timings_file);
  }
}

void Job::add_input(const std::string& file) {
  guarded_.push_back({file, ""});
  for (const auto& [option, output] : outputs_) {
    io::refuse_overwriting({.target = {output, ""}}, {guarded_.back()}, subcommand_);
  }
}

void Job::add_output(const std::string& option, const std::string& file) {
  io::refuse_overwriting({.target = {file, ""}}, guarded_, subcommand_);
  for (const auto& [other_option, other_file] : outputs_) {
    if (!io::is_same_file(file, other_file)) continue;
    throw InputError(other_option, " and ", option, " both name ", file, "; use two files");
  }
  outputs_.emplace_back(option, file);
}

void Job::add_copy(const std::string& option, const std::string& file, const io::Source& model) {
  add_output(option, file);
  if (!destination_.overwrite) io::require_model_like(model, file);
}

void Job::open_output(const std::vector<std::string>& header) {
  const PhaseTimer timer(timings_.write);
  if (destination_.format == io::Destination::Format::hdf5) {
    hdf5_.emplace(destination_, subcommand_);
  } else {
    csv_.emplace(destination_, header);
  }
}

void Job::finish(const std::string& summary) {
  if (hdf5_) {
    timings_ = hdf5_->commit(timings_, stopwatch_);
  } else {
    const Stopwatch committing;
    if (csv_) csv_->commit();
    timings_.write += committing.seconds();
    timings_.total = stopwatch_.seconds();
  }
  if (timings_log_) {
    std::vector<std::string> names;
    for (const io::Source& input : inputs_) names.push_back(input.text());
    timings_log_->append(subcommand_, join(names, " "), timings_);
  }
  std::vector<std::string> phases;
  for (const auto& [phase, seconds] : timings_.phases()) {
    phases.push_back(concat(phase, " ", std::fixed, seconds, " s"));
  }
  log::detail(join(phases, ", "));
  log::info(subcommand_, shard_ ? concat(" ", shard_->index, "/", shard_->count) : "", ": ",
            summary, "; ", std::fixed, std::setprecision(3), timings_.total, " s on ",
            timings_.device, " (", timings_.kernel, ")", log::remarks());
}

}  // namespace gpudist
