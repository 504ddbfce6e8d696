#include <fnmatch.h>

#include <memory>

#include "lasso_tensor.hpp"
#include "log.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

// Bytes a second. One core sums weights faster than they can be copied to a GPU, so `--device auto`
// never pays for that copy.
constexpr double kCoreRate = 7e9;
constexpr double kUploadRate = 4e9;

void select_tensors(const std::string& pattern, io::Model& model) {
  const std::string example = model.tensors[0].name;
  const auto matches = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  // `gpudist info` shows HDF5 names with their leading slash.
  std::erase_if(model.tensors, [&](const io::Tensor& tensor) {
    return !matches(tensor.name) && !matches("/" + tensor.name);
  });
  if (model.tensors.empty()) {
    throw InputError("--select '", pattern, "' matches no weight tensor of ", model.file.name,
                     "; a pattern must match a whole name, such as ", example);
  }
}

/// All that is checked before any weight is read.
struct Inputs {
  io::Model model;
  std::optional<LabelFile> labels;
  std::vector<TensorGroups> groups;  ///< for each tensor
  double bytes = 0;
};

double bytes_in(const io::Tensor& tensor) {
  return static_cast<double>(tensor.rows() * tensor.columns() * bytes_of(tensor.type));
}

Inputs open_inputs(const LassoOptions& options) {
  Inputs inputs{io::open_model(options.in)};
  if (options.select) select_tensors(*options.select, inputs.model);
  if (options.groups.labels) inputs.labels = LabelFile::open(*options.groups.labels);
  for (io::Tensor& tensor : inputs.model.tensors) {
    tensor.output_axis = options.output_axis.value_or(tensor.output_axis);
    inputs.groups.push_back(group_tensor(tensor, options.groups, inputs.labels));
    inputs.bytes += bytes_in(tensor);
  }
  return inputs;
}

struct Totals {
  Index groups = 0;
  Index pruned = 0;
  Index working_bytes = 0;
  double penalty = 0;
};

std::string summary(const LassoOptions& options, const io::Model& model, const Totals& totals) {
  const io::Tensor& first = model.tensors[0];
  return concat(model.is_single ? concat(io::shape_text(first.shape), " ", name(first.type))
                                : counted(std::ssize(model.tensors), "tensor"),
                model.layout.empty() ? "" : concat(" in the ", model.layout, " layout"), ", ",
                counted(totals.groups, "group"), " (", options.groups.text, "), penalty ",
                totals.penalty, options.prune ? concat(", ", totals.pruned, " pruned") : "");
}

int run(const LassoOptions& options) {
  options.validate();
  Job job("lasso", options.job, {options.in, options.groups.labels});
  if (options.out_model) job.add_copy("--out-model", *options.out_model, options.in);
  Timings& timings = job.timings();
  const Inputs inputs = timed(timings.read, [&] { return open_inputs(options); });
  LassoOutput output(options, inputs.model, job);
  BackEnd back_end = timed(timings.setup, [&] {
    return choose_back_end(options.job.back_end,
                           {inputs.bytes / kCoreRate, inputs.bytes / kUploadRate});
  });

  const auto labels = inputs.labels ? inputs.labels->labels : std::vector<Index>();
  ProgressBar bar(inputs.bytes);
  const Progress progress = bar.callback();
  Totals totals;
  for (std::size_t index = 0; index < inputs.groups.size(); ++index) {
    const io::Tensor& tensor = inputs.model.tensors[index];
    log::detail(tensor.name, ": ", io::shape_text(tensor.shape), ", output axis ",
                tensor.output_axis);
    TensorRun work(options, tensor, inputs.groups[index], back_end, timings);
    totals.penalty += work.run(back_end, labels, output);
    totals.groups += group_count(work.problem());
    totals.pruned += work.problem().pruned_groups;
    totals.working_bytes = std::max(totals.working_bytes, work.working_bytes());
    if (progress) progress(bytes_in(tensor));
  }
  bar.wipe();
  if (totals.working_bytes > back_end.memory_limit) {
    log::warning("the groups and the smallest possible tile took up to ",
                 size_text(totals.working_bytes), ", more than the memory limit of ",
                 size_text(back_end.memory_limit));
  }
  output.commit(totals.penalty);
  job.finish(summary(options, inputs.model, totals));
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
