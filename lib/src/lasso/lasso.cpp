#include <algorithm>
#include <array>

#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "io/results/guards.hpp"
#include "lasso/tensor.hpp"

namespace gpudist {
namespace {

// Bytes a second. One core sums weights faster than they can be copied to a GPU, so the automatic
// choice never pays for that copy.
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
  const Source& source = options.in.value();
  Inputs inputs{io::open_model(io::open_model_file(source), source, options.labels)};
  inputs.chosen = choose_tensors(options, inputs.model);
  if (options.labels) inputs.labels = LabelFile::open(*options.labels);
  for (Chosen& choice : inputs.chosen) {
    if (!inputs.model.is_single) fold_rows(*choice.tensor, options.choice);
    choice.groups = group_tensor(*choice.tensor, options.choice, inputs.labels);
    inputs.bytes += bytes_in(*choice.tensor);
  }
  return inputs;
}

void guard_files(const LassoOptions& options, const io::Model& model, Run& run) {
  for (const std::string& file : model.side_files) run.add_input(file);
  if (model.is_folder) {
    for (const io::InputFile& file : model.files) run.add_input(file.name);
  }
  if (!options.out_model) return;
  run.add_output("`out_model`", *options.out_model);
  if (!model.is_folder && !run.may_overwrite())
    io::require_model_like(options.in.value(), *options.out_model);
}

/// What the lists of tensors, labels and results take throughout the run, as measured.
Index list_bytes(const LassoOptions& options, const Inputs& inputs) {
  constexpr Index kTensorBytes = 1600;
  constexpr Index kDatasetBytes = 512;
  constexpr Index kLabelBytes = 64;
  const std::array further{options.broadcast, options.gradient, options.changes_weights(),
                           options.prune.has_value(), inputs.labels.has_value()};
  const Index datasets = options.has_datasets ? 2 + std::ranges::count(further, true) : 0;
  const Index bytes = std::ssize(inputs.model.tensors) * kTensorBytes +
                      std::ssize(inputs.chosen) * datasets * kDatasetBytes +
                      (inputs.labels ? std::ssize(inputs.labels->labels) * kLabelBytes : 0);
  return std::max<Index>(bytes - io::kFreeReaderBytes, 0);
}

void require_memory(const LassoOptions& options, const Inputs& inputs, Run& run) {
  const auto least_for = [&](const Chosen& choice) {
    return TensorRun(options, inputs.model, choice, run.timings()).least_bytes();
  };
  const Chosen& largest = *std::ranges::max_element(inputs.chosen, {}, least_for);
  const Index lists = list_bytes(options, inputs);
  const Index needed = lists + least_for(largest);
  const Index limit = run.back_end().memory_limit();
  if (needed <= limit) return;
  throw InputError(
      "a memory limit of ", size_text(limit), " is too small for ",
      2 * lists > needed && !inputs.labels
          ? concat("the ", inputs.model.tensors.size(), " tensors of ", inputs.model.name)
          : concat("the groups and one tile of ", largest.tensor->location),
      "; allow `memory_limit` ",
      needed > 8 * kMiB ? concat(divide_up(needed, kMiB), "M")
                        : concat(divide_up(needed, kKiB), "K"));
}

/// A corner of zeros makes a GPU load the kernels that the first tensor needs.
void warm_up(BackEnd& back_end, GroupLasso problem) {
  constexpr Index kRows = 1024;
  constexpr Index kColumns = 8;
  problem = {problem.type,
             std::min(problem.rows, kRows),
             std::min(problem.columns, kColumns),
             {problem.groups.block_rows, problem.groups.block_columns}};
  std::vector<double> zeros(kRows * kColumns);
  back_end.compute(problem,
                   LassoTiles{problem.rows, [&](Index, Index) { return LassoInput{zeros.data()}; }},
                   LassoResult{.penalty = zeros.data(), .broadcast = zeros.data()});
}

struct Totals {
  Index groups = 0;
  Index pruned = 0;
  Index changeable_weights = 0;
  Index changed_weights = 0;
  double penalty = 0;
};

std::string summary(const LassoOptions& options, const Inputs& inputs, const Totals& totals,
                    Index silenced, Run& run) {
  const io::Model& model = inputs.model;
  const io::Tensor& first = model.tensors[0];
  const bool changes_model = options.changes_weights() && !model.is_single;
  const std::string others = changes_model ? left_alone(model, inputs.chosen) : "";
  if (!others.empty()) run.remark("left alone: " + others);
  return concat(
      model.is_single ? concat(io::shape_text(first.shape), " ", name(first.type))
                      : counted(std::ssize(inputs.chosen), "tensor"),
      model.layout.empty() ? "" : concat(" in the ", model.layout, " layout"), ", ",
      counted(totals.groups, "group"), " (", options.choice.text, "), penalty ", totals.penalty,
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

}  // namespace

GroupNorms solve(Context& context, Lasso job, const Output& output) {
  require_field(!output.shard, "shard", "left out, as lasso cannot be split");
  offer_table_fields(job.in, job.in);
  LassoOptions options(std::move(job));
  Run run("lasso", context, output, {&options.in, &options.labels});
  options.has_datasets = !run.writes_text();
  const Inputs inputs = timed(run.timings().read, [&] { return open_inputs(options); });
  guard_files(options, inputs.model, run);
  require_memory(options, inputs, run);
  LassoOutput outputs(options, inputs.model, inputs.chosen, run);
  BackEnd& back_end = run.back_end();
  const bool is_on_device = options.in.value().policy.gpu != nullptr;
  back_end.choose({inputs.bytes / kCoreRate, is_on_device ? 0 : inputs.bytes / kUploadRate},
                  inputs.bytes, [&] {
                    const TensorRun first(options, inputs.model, inputs.chosen[0], run.timings());
                    warm_up(back_end, first.problem());
                  });
  const Index memory_limit = back_end.memory_limit() - list_bytes(options, inputs);

  const auto labels = inputs.labels ? std::span(inputs.labels->labels) : std::span<const Index>();
  Totals totals;
  TileMemory memory;
  for (const Chosen& choice : inputs.chosen) {
    const io::Tensor& tensor = *choice.tensor;
    run.log(LogLevel::detail, tensor.name, ": ", io::shape_text(tensor.shape), ", output axis ",
            tensor.output.first);
    TensorRun work(options, inputs.model, choice, run.timings());
    totals.penalty += work.run(back_end, memory_limit, labels, memory, outputs);
    totals.changeable_weights += choice.changes ? tensor.elements() : 0;
    totals.changed_weights += work.changed_weights();
    totals.groups += group_count(work.problem());
    totals.pruned += work.problem().pruned_groups;
    back_end.advance(bytes_in(tensor));
  }
  outputs.commit(totals.penalty);
  return {run.finish(summary(options, inputs, totals, outputs.silenced(), run))};
}

}  // namespace gpudist
