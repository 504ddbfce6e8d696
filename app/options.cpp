#include "options.hpp"

#include <algorithm>

#include "log.hpp"
#include "progress_bar.hpp"

namespace gpudist::app {
namespace {

std::vector<std::string> as_columns(const std::string& text) {
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) item = trimmed(item);
  if (text.empty() || std::ranges::count(items, "") > 0) {
    throw InputError("expected names, positions from 0 or ranges, such as height,width or 1:65");
  }
  return items;
}

Slice as_slice(const std::string& text) {
  if (const std::optional<Slice> slice = Slice::parse(text)) return *slice;
  throw InputError("expected FROM:TO, such as 0:100, or :-1 for all but the last");
}

void parse_device(const std::string& text, Context& context) {
  const std::string word = lower_case(text);
  const std::string numbered = "cuda:";
  if (word.starts_with(numbered)) {
    context.device = Context::Device::cuda;
    context.ordinal = parse_number<int>(word.substr(numbered.size())).value_or(-1);
    if (context.ordinal < 0) throw InputError("expected a GPU's number, as in cuda:0");
  } else {
    context.device = one_named<Context::Device>(std::array{"auto", "cpu", "cuda"})(word);
  }
}

void parse_kernel(const std::string& text, Context& context) {
  std::vector<std::string> names;
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if (names.emplace_back(name(kernel)) == text) context.kernel = kernel;
  }
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (names.emplace_back(name(set)) == text) context.instruction_set = set;
  }
  if (std::ranges::count(names, text) == 0) throw UnknownWord(names);
}

}  // namespace

void TableOptions::declare(Subcommand& subcommand, const std::string& other) {
  other_ = other;
  choice_.field_prefix = other.empty() ? "" : other + ".";
  const auto option = [&](const char* name, const char* placeholder, OptionParser parse,
                          const char* help) {
    subcommand.option(as_options(choice_.field(name)), placeholder, std::move(parse),
                      other.empty() ? help : concat("As --", name, ", for --", other));
  };
  option("header", "yes|no", into(choice_.header, as_yes_or_no),
         "Whether a table's first row names its columns");
  option("columns", "LIST", into(choice_.columns, as_columns),
         "The data columns in order: names, positions from 0, or FROM:TO");
  option("rows", "FROM:TO", into(choice_.rows, as_slice),
         "The data rows, from 0 and without TO; :-1 leaves the last out");
}

void TableOptions::apply_to(std::optional<Source>& own, std::optional<Source>* in) const {
  if (std::optional<Source>& source = own || in == nullptr ? own : *in) {
    source->table = choice_;
  } else if (choice_.is_given()) {
    throw InputError(choice_.given_field(), " is for ",
                     other_.empty() ? "the main input" : "--" + other_, ", and there is none");
  }
}

void RunOptions::declare(Subcommand& subcommand, const std::string& shard_items) {
  subcommand.heading("Where it runs")
      .option(
          "--device", "NAME", [this](const std::string& text) { parse_device(text, context); },
          "auto (default: whichever should end sooner), cpu, cuda or cuda:N")
      .option("--threads", "N", into(context.threads, as_count),
              "CPU threads (default: all usable CPUs)")
      .option("--memory-limit", "SIZE", into(context.memory_limit, as_size),
              "Cap on working memory, such as 512M (in powers of 1024); larger jobs run in tiles")
      .option(
          "--kernel", "NAME", [this](const std::string& text) { parse_kernel(text, context); },
          "Force one of the code paths that 'gpudist info' lists");
  if (shard_items.empty()) {
    const auto refuse = [](const std::string& /*text*/) {
      throw InputError("this subcommand cannot be split into shards; leave the option out");
    };
    subcommand.heading("").option("--shard", "I/N", refuse, "");  // not shown in the help
  } else {
    subcommand.option("--shard", "I/N", into(output.shard, as_shard),
                      concat("Do part I, from 0, of N: some of the ", shard_items,
                             "; 'gpudist merge' joins HDF5 parts"));
  }
  declare_output(subcommand);
}

void RunOptions::declare_output(Subcommand& subcommand) {
  subcommand.heading("Output")
      .option("--out", "FILE", into(output.out, as_text),
              "A .h5, .csv or .tsv file, or FILE.h5:/group (default: CSV on standard output)")
      .flag("--overwrite", output.overwrite,
            "Replace a file that holds other data, unless this run reads it")
      .option("--timings", "FILE", into(output.timings, as_text),
              "Append this run's timings to a CSV file");
}

int RunOptions::run(const CommandLine& program, const std::function<Result()>& solve) {
  output.guarded = program.config_files();
  ProgressBar bar;
  if (ProgressBar::can_be_shown()) context.progress = std::bind_front(&ProgressBar::show, &bar);
  context.log = log::write;
  log::write(LogLevel::info, solve().summary);
  return kExitDone;
}

}  // namespace gpudist::app
