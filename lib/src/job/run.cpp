#include "job/run.hpp"

#include <algorithm>
#include <iomanip>

#include "io/results/guards.hpp"

namespace gpudist {

void require_field(bool is_sound, const char* field, const char* range) {
  if (!is_sound) throw InputError("`", field, "` must be ", range);
}

void offer_table_fields(std::optional<Source>& first, std::optional<Source>& second,
                        const std::string& prefix) {
  std::optional<Source>& source = first ? first : second;
  if (source && !source->table.field_prefix) source->table.field_prefix = prefix;
}

Run::Run(std::string subcommand, Context& context, const Output& output, const Inputs& inputs,
         std::optional<io::Destination> destination)
    : heartbeat_(context.heartbeat),
      subcommand_(std::move(subcommand)),
      context_(context),
      output_(output),
      back_end_(context, timings_),
      destination_(std::move(destination)) {
  require_field(shard().index >= 0 && shard().index < shard().count, "shard",
                "a part from 0 to below its count");
  for (std::optional<Source>* input : inputs) {
    if (!input->has_value()) continue;
    Source& source = input->value();
    source.policy.memory_limit = context.memory_limit;
    source.policy.threads = context.threads;
    source.policy.remark = [this](const std::string& text) { remark(text); };
    if (std::ranges::any_of(source.arrays, &Array::is_on_device))
      source.policy.gpu = &back_end_.open_gpu();
    input_names_.push_back(source.text());
    if (source.arrays.empty()) guarded_.push_back(source);
  }
  for (const std::string& file : output.guarded) guarded_.emplace_back(file, "");
  if (output.out && !destination_) destination_ = io::Destination::parse(*output.out);
  if (destination_) {
    destination_->overwrite = output.overwrite;
    if (!writes(io::Destination::Format::database))
      io::refuse_overwriting(*destination_, guarded_, subcommand_);
    if (!destination_->target.is_standard_stream())
      outputs_.emplace_back("`out`", destination_->target.file);
  }
  if (output.timings) {
    add_output("`timings`", *output.timings);
    timings_log_.emplace(*output.timings);
  }
}

Index Run::block_bytes() const {
  return std::clamp<Index>(context_.memory_limit.value_or(kGiB) / 8, 1, 4 * kMiB);
}

void Run::remark(const std::string& text) {
  const std::scoped_lock lock(remarking_);
  if (std::ranges::count(remarks_, text) == 0) remarks_.push_back(text);
}

void Run::clear_progress() const {
  if (context_.progress) context_.progress({});
}

void Run::add_input(const std::string& file) {
  guarded_.emplace_back(file, "");
  for (const auto& [field, output] : outputs_) {
    io::refuse_overwriting({.target = {output, ""}}, {guarded_.back()}, subcommand_);
  }
}

void Run::add_output(const std::string& field, const std::string& file) {
  io::refuse_overwriting({.target = {file, ""}}, guarded_, subcommand_);
  for (const auto& [other_field, other_file] : outputs_) {
    if (!io::is_same_file(file, other_file)) continue;
    throw InputError(other_field, " and ", field, " both name ", file, "; use two files");
  }
  outputs_.emplace_back(field, file);
}

std::optional<io::OutputFile> Run::open_image(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  require_field(lower_case(*name).ends_with(".png"), "image", "a name that ends in .png");
  add_output("`image`", *name);
  if (!may_overwrite()) io::require_picture(*name);
  return std::optional<io::OutputFile>(std::in_place, *name);
}

io::ResultWriter& Run::result() {
  if (result_) return *result_;
  auto sink = output_.sink;
  if (destination_ && destination_->target.is_standard_stream()) {
    sink = [this](const Block& block) {
      clear_progress();
      if (output_.sink) output_.sink(block);
    };
  }
  return result_.emplace(subcommand_, destination_, sink, writes_part(), timings_.write);
}

Result Run::finish(const std::string& what) {
  clear_progress();
  timings_.total = stopwatch_.seconds();
  Result done = result_ ? result_->commit(timings_, stopwatch_) : Result{{}, {}, {}, timings_};
  const Timings& timings = done.timings;
  if (timings_log_) timings_log_->append(subcommand_, join(input_names_, " "), timings);
  if (context_.log && context_.log_level == LogLevel::detail) {
    std::vector<std::string> phases;
    for (const auto& [phase, seconds] : timings.phases())
      phases.push_back(concat(phase, " ", std::fixed, seconds, " s"));
    log(LogLevel::detail, join(phases, ", "));
  }
  done.summary =
      concat(subcommand_, is_sharded() ? concat(" ", shard().index, "/", shard().count) : "", ": ",
             what, "; ", std::fixed, std::setprecision(3), timings.total, " s on ", timings.device,
             " (", timings.kernel, ")", remarks_.empty() ? "" : "; ", join(remarks_, "; "));
  return done;
}

void write(const std::string& out, const Result& result, bool overwrite) {
  const Stopwatch stopwatch;
  const io::hdf5::Quiet quiet;
  if (result.datasets.empty() || std::ranges::any_of(result.datasets, &Array::is_on_device))
    throw InputError("the result is not in host memory, so it cannot be written");
  io::Destination destination = io::Destination::parse(out);
  destination.overwrite = overwrite;
  Timings timings = result.timings;
  io::ResultWriter writer(std::get<std::string>(result.attributes.at("subcommand")), destination,
                          {}, false, timings.write);
  for (const auto& [name, value] : result.attributes) writer.attribute(name, value);
  if (!result.names.empty()) writer.name_items(result.names);
  writer.store(result.datasets, result.first);
  writer.commit(timings, stopwatch);
}

}  // namespace gpudist
