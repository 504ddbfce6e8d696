#include <algorithm>
#include <array>
#include <memory>

#include "gpudist/core/types.hpp"
#include "io/reader_memory.hpp"
#include "lasso/tensor.hpp"
#include "log.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

// Bytes a second. One core sums weights faster than they can be copied to a GPU, so `--device auto`
// never pays for that copy.
constexpr double kCoreRate = 7e9;
constexpr double kUploadRate = 4e9;

/// All that is checked before any work.
struct Inputs {
  io::Model model;
  std::optional<LabelFile> labels;
  std::vector<Chosen> chosen;
  double bytes = 0;
};

double bytes_in(const io::Tensor& tensor) {
  return static_cast<double>(tensor.elements() * bytes_of(tensor.weight_type()));
}

Inputs open_inputs(const LassoOptions& options) {
  io::Source source = options.in;
  options.table.apply_to(&source);
  Inputs inputs{io::open_model(io::open_model_file(source), source, options.groups.labels)};
  inputs.chosen = choose_tensors(options, inputs.model);
  if (options.groups.labels) inputs.labels = LabelFile::open(*options.groups.labels);
  for (Chosen& choice : inputs.chosen) {
    if (!inputs.model.is_single) fold_rows(*choice.tensor, options.groups);
    choice.groups = group_tensor(*choice.tensor, options.groups, inputs.labels);
    inputs.bytes += bytes_in(*choice.tensor);
  }
  return inputs;
}

void guard_files(const LassoOptions& options, const io::Model& model, Job& job) {
  for (const std::string& file : model.side_files) job.add_input(file);
  if (model.is_folder) {
    for (const io::InputFile& file : model.files) job.add_input(file.name);
  }
  if (!options.out_model) return;
  if (model.is_folder) return job.add_output("--out-model", *options.out_model);
  job.add_copy("--out-model", *options.out_model, options.in);
}

/// What the lists of tensors, labels and results take throughout the run, as measured.
Index list_bytes(const LassoOptions& options, const Inputs& inputs) {
  constexpr Index kTensorBytes = 1600;
  constexpr Index kDatasetBytes = 512;
  constexpr Index kLabelBytes = 64;
  const std::array further{options.broadcast, options.gradient, options.changes_weights(),
                           options.prune.has_value(), inputs.labels.has_value()};
  const Index datasets = options.writes_hdf5() ? 2 + std::ranges::count(further, true) : 0;
  const Index bytes = std::ssize(inputs.model.tensors) * kTensorBytes +
                      std::ssize(inputs.chosen) * datasets * kDatasetBytes +
                      (inputs.labels ? std::ssize(inputs.labels->labels) * kLabelBytes : 0);
  return std::max<Index>(bytes - io::kFreeReaderBytes, 0);
}

void require_memory(const LassoOptions& options, const Inputs& inputs, Timings& timings) {
  const auto least_for = [&](const Chosen& choice) {
    return TensorRun(options, inputs.model, choice, timings).least_bytes();
  };
  const Chosen& largest = *std::ranges::max_element(inputs.chosen, {}, least_for);
  const Index lists = list_bytes(options, inputs);
  const Index needed = lists + least_for(largest);
  const Index limit = options.job.back_end.memory_limit.value_or(usable_memory() / 2);
  if (needed <= limit) return;
  throw InputError(
      "a memory limit of ", size_text(limit), " is too small for ",
      2 * lists > needed && !inputs.labels
          ? concat("the ", inputs.model.tensors.size(), " tensors of ", inputs.model.name)
          : concat("the groups and one tile of ", largest.tensor->location),
      "; allow --memory-limit ",
      needed > 8 * kMiB ? concat(divide_up(needed, kMiB), "M")
                        : concat(divide_up(needed, kKiB), "K"));
}

struct Totals {
  Index groups = 0;
  Index pruned = 0;
  Index changeable_weights = 0;
  Index changed_weights = 0;
  double penalty = 0;
};

std::string summary(const LassoOptions& options, const Inputs& inputs, const Totals& totals,
                    Index silenced) {
  const io::Model& model = inputs.model;
  const io::Tensor& first = model.tensors[0];
  const bool changes_model = options.changes_weights() && !model.is_single;
  const std::string others = changes_model ? left_alone(model, inputs.chosen) : "";
  if (!others.empty()) log::remark("left alone: " + others);
  return concat(
      model.is_single ? concat(io::shape_text(first.shape), " ", name(first.type))
                      : counted(std::ssize(inputs.chosen), "tensor"),
      model.layout.empty() ? "" : concat(" in the ", model.layout, " layout"), ", ",
      counted(totals.groups, "group"), " (", options.groups.text, "), penalty ", totals.penalty,
      options.prune ? concat(", ", totals.pruned, " pruned") : "",
      options.prox ? concat(", ", totals.changed_weights, " of ",
                            counted(totals.changeable_weights, "weight"), " changed")
                   : "",
      changes_model
          ? " in " + counted(std::ranges::count_if(inputs.chosen, &Chosen::changes), "tensor")
          : "",
      silenced > 0 ? concat(", with their part of ", counted(silenced, "vector"),
                            " of biases and normalisations")
                   : "");
}

int run(const LassoOptions& options) {
  options.validate();
  Job job("lasso", options.job, {options.in, options.groups.labels});
  Timings& timings = job.timings();
  const Inputs inputs = timed(timings.read, [&] { return open_inputs(options); });
  guard_files(options, inputs.model, job);
  require_memory(options, inputs, timings);
  LassoOutput output(options, inputs.model, inputs.chosen, job);
  BackEnd back_end = timed(timings.setup, [&] {
    return choose_back_end(options.job.back_end,
                           {inputs.bytes / kCoreRate, inputs.bytes / kUploadRate});
  });
  back_end.memory_limit -= list_bytes(options, inputs);

  const auto labels = inputs.labels ? std::span(inputs.labels->labels) : std::span<const Index>();
  ProgressBar bar(inputs.bytes);
  const Progress progress = bar.callback();
  Totals totals;
  TileMemory memory;
  for (const Chosen& choice : inputs.chosen) {
    const io::Tensor& tensor = *choice.tensor;
    if (log::is_shown(log::Level::detail)) {
      log::detail(tensor.name, ": ", io::shape_text(tensor.shape), ", output axis ",
                  tensor.output.first);
    }
    TensorRun work(options, inputs.model, choice, timings);
    totals.penalty += work.run(back_end, labels, memory, output);
    totals.changeable_weights += choice.changes ? tensor.elements() : 0;
    totals.changed_weights += work.changed_weights();
    totals.groups += group_count(work.problem());
    totals.pruned += work.problem().pruned_groups;
    if (progress) progress(bytes_in(tensor));
  }
  bar.wipe();
  output.commit(totals.penalty);
  job.finish(summary(options, inputs, totals, output.silenced()));
  return kExitDone;
}

}  // namespace

void add_lasso(CommandLine& program) {
  const auto options = std::make_shared<LassoOptions>();
  Subcommand subcommand =
      program.add("lasso", "Measure, shrink or prune groups of weights (it fits no regression)",
                  [options] { return run(*options); });
  options->declare(subcommand);
  subcommand.examples(
      {"gpudist lasso --in w.h5", "gpudist lasso --in model.safetensors --groups rows --report",
       "gpudist lasso --in w.h5 --groups block:4x4 --lambda 0.1 --prox --out shrunk.h5",
       "gpudist lasso --in model.h5 --groups rows --prune 0.3 --report --out-model pruned.h5"});
}

}  // namespace gpudist::app
