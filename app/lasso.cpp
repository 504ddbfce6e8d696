#include "subcommands.hpp"

namespace gpudist::app {
namespace {

int as_axis(const std::string& text) {
  if (const std::optional<int> axis = parse_number<int>(text)) return *axis;
  throw InputError("expected an axis, such as 0 for the first or -1 for the last");
}

OptionParser appending_to(std::vector<std::string>& texts) {
  return [&texts](const std::string& text) { texts.push_back(as_text(text)); };
}

UnitDecimal as_share(const std::string& text) {
  if (const std::optional<UnitDecimal> share = UnitDecimal::parse(text)) return *share;
  throw InputError("expected a share from 0 to 1, such as 0.25");
}

}  // namespace

void add_lasso(CommandLine& program) {
  auto [subcommand, options] = add_job<Lasso>(
      program, "lasso", "Measure, shrink or prune groups of weights (it fits no regression)");
  Lasso& job = options.job;
  const auto parse_groups = [&job, &program](const std::string& text) {
    job.groups = text;
    if (lower_case(text).starts_with("labels:"))
      job.labels = program.open(text.substr(text.find(':') + 1));
  };
  subcommand.heading(kInputHeading)
      .source("--in", job.in,
              "A matrix in HDF5, .npy or CSV, or a model: HDF5, safetensors, or a folder of shards")
      .required("--in")
      .repeatable("--select", "GLOB", appending_to(job.select),
                  "Take the weights whose names match, as in 'layer*.conv?.weight', whatever their "
                  "role; repeat it for more (default: change hidden layers only)")
      .repeatable("--exclude", "GLOB", appending_to(job.exclude),
                  "Leave out the tensors whose names match; repeat it for more")
      .option("--output-axis", "N", into(job.output_axis, as_axis),
              "The axis that counts as rows (default: the one that 'gpudist info' shows, or 0)");
  options.table.declare(subcommand);
  subcommand.heading("The penalty: lambda * sum over groups of u * norm")
      .option("--groups", "KIND", parse_groups,
              "columns (default), rows, channels, block:RxC or labels:SOURCE")
      .option("--group-weights", "KIND",
              into(job.weigh_by_size, one_named<bool>(std::array{"one", "sqrt-size"})),
              "The weight u of a group: one (default) or sqrt-size")
      .option("--lambda", "L", into(job.lambda, as_non_negative),
              "The penalty's strength (default: 1)")
      .heading("Results besides the norms and the penalty")
      .flag("--broadcast", job.broadcast, "Each element's group norm, in the input's shape")
      .flag("--gradient", job.gradient, "The penalty's gradient")
      .flag("--prox", job.prox, "New weights: shrink each group's norm by lambda * u")
      .option("--l1", "A", into(job.l1, as_non_negative),
              "With --prox, first move each weight toward zero by A")
      .option("--prune", "F", into(job.prune, as_share),
              "New weights: zero the share F of each tensor's groups, smallest first")
      .flag("--report", job.report, "Print a CSV row for each tensor, as it is before any change")
      .option("--zero-below", "E", into(job.zero_below, as_non_negative),
              "In the report, count magnitudes under E as zero too");
  options.declare(subcommand);
  subcommand
      .option("--out-model", "FILE", into(job.out_model, as_text),
              "A copy of the input file or folder with the new weights in it")
      .examples(
          {"gpudist lasso --in w.h5", "gpudist lasso --in model.safetensors --groups rows --report",
           "gpudist lasso --in w.h5 --groups block:4x4 --lambda 0.1 --prox --out shrunk.h5",
           "gpudist lasso --in model.h5 --groups rows --prune 0.3 --report --out-model pruned.h5"});
}

}  // namespace gpudist::app
