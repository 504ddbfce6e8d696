#include "lasso/options.hpp"

#include <cmath>

namespace gpudist {
namespace {

/// floor(share * count + 0.5), with the share as it was typed.
Index share_of(UnitDecimal share, Index count) {
  return static_cast<Index>((__int128{share.units} * count + UnitDecimal::kOne / 2) /
                            UnitDecimal::kOne);
}

}  // namespace

LassoOptions::LassoOptions(Lasso job)
    : Lasso(std::move(job)),
      choice(labels ? GroupChoice{GroupChoice::Kind::labels, "labels"}
                    : GroupChoice::parse(groups)) {
  if (!in) throw InputError("no input; give `in = FILE`");
  for (const auto& [name, value] : {std::pair{"lambda", lambda},
                                    {"l1", l1.value_or(0)},
                                    {"zero_below", zero_below.value_or(0)}}) {
    require_field(value >= 0 && std::isfinite(value), name, "0 or more");
  }
  if (l1 && !prox) throw InputError("`l1` is a step of `prox`; add `prox`");
  if (zero_below && !report) throw InputError("`zero_below` changes only the report; add `report`");
  if (labels) io::refuse_shared_pipe(*in, *labels);
  if (!out_model) return;
  if (!changes_weights()) throw InputError("`out_model` needs new weights; add `prox` or `prune`");
  if (*out_model == "-") throw InputError("`out_model` needs a file's name, not standard output");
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

void LassoOptions::record(io::ResultWriter& result) const {
  result.attribute("groups", choice.text);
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
