#include "lasso/options.hpp"

#include "option_values.hpp"

namespace gpudist {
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

/// floor(share * count + 0.5), with the share as it was typed.
Index share_of(UnitDecimal share, Index count) {
  return static_cast<Index>((__int128{share.units} * count + UnitDecimal::kOne / 2) /
                            UnitDecimal::kOne);
}

}  // namespace

void LassoOptions::declare(Subcommand& subcommand) {
  subcommand.heading("Input (a source is FILE, FILE:/path, or - for standard input)")
      .option("`in`", "SOURCE", into(in, as_source),
              "A matrix in HDF5, .npy or CSV, or a model: HDF5, safetensors, or a folder of shards")
      .required("`in`")
      .repeatable("`select`", "GLOB", appending_to(select),
                  "Take the weights whose names match, as in 'layer*.conv?.weight', whatever their "
                  "role (default: change hidden layers only)")
      .repeatable("`exclude`", "GLOB", appending_to(exclude),
                  "Leave out the tensors whose names match")
      .option("`output_axis`", "N", into(output_axis, as_axis),
              "The axis that counts as rows (default: the one that `info()` shows, or 0)");
  table.declare(subcommand);
  subcommand.heading("The penalty: lambda * sum over groups of u * norm")
      .option("`groups`", "KIND", into(groups, GroupChoice::parse),
              "columns (default), rows, channels, block:RxC or labels:SOURCE")
      .option("`group_weights`", "KIND",
              into(weigh_by_size, one_of<bool>({{"one", false}, {"sqrt-size", true}})),
              "The weight u of a group: one (default) or sqrt-size")
      .option("`lambda`", "L", into(lambda, as_non_negative), "The penalty's strength (default: 1)")
      .heading("Results besides the norms and the penalty")
      .flag("`broadcast`", broadcast, "Each element's group norm, in the input's shape")
      .flag("`gradient`", gradient, "The penalty's gradient")
      .flag("`prox`", prox, "New weights: shrink each group's norm by lambda * u")
      .option("`l1`", "A", into(l1, as_non_negative),
              "With `prox`, first move each weight toward zero by A")
      .option("`prune`", "F", into(prune, as_share),
              "New weights: zero the share F of each tensor's groups, smallest first")
      .flag("`report`", report, "Print a CSV row for each tensor of the input")
      .option("`zero_below`", "E", into(zero_below, as_non_negative),
              "In the report, count magnitudes under E as zero too");
  job.declare(subcommand);
  subcommand.option("`out_model`", "FILE", into(out_model, as_text),
                    "A copy of the input file or folder with the new weights in it");
}

void LassoOptions::validate() const {
  if (l1 && !prox) throw InputError("`l1` is a step of `prox`; add `prox`");
  if (zero_below && !report) throw InputError("`zero_below` changes only the report; add `report`");
  if (groups.labels) io::refuse_shared_pipe(in, *groups.labels);
  if (!out_model) return;
  if (!changes_weights()) throw InputError("`out_model` needs new weights; add `prox` or `prune`");
  if (*out_model == "-") throw InputError("`out_model` needs a file's name, not standard output");
}

bool LassoOptions::writes_hdf5() const {
  return io::Destination::parse(job.out).format == io::Destination::Format::hdf5;
}

GroupLasso LassoOptions::problem_for(const io::Tensor& tensor, const Grouping& grouping,
                                     bool changes) const {
  GroupLasso problem{tensor.weight_type(),
                     tensor.rows(),
                     tensor.columns(),
                     grouping,
                     lambda,
                     weigh_by_size,
                     changes ? l1.value_or(0) : 0,
                     changes && prox};
  if (changes && prune) problem.pruned_groups = share_of(*prune, group_count(problem));
  return problem;
}

void LassoOptions::record(io::Hdf5Result& result) const {
  result.attribute("groups", groups.text);
  result.attribute("group_weights", weigh_by_size ? "sqrt-size" : "one");
  result.attribute("lambda", lambda);
  result.attribute("prox", prox);
  if (l1) result.attribute("l1", *l1);
  if (prune) result.attribute("prune", prune->value());
  if (output_axis) result.attribute("output_axis", *output_axis);
  if (!select.empty()) result.attribute("select", join(select, "\n"));
  if (!exclude.empty()) result.attribute("exclude", join(exclude, "\n"));
}

}  // namespace gpudist
