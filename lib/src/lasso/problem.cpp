#include "gpudist/problems/lasso.hpp"

#include "gpudist/core/error.hpp"
#include "lasso/sweeps.hpp"

namespace gpudist {

void validate(const GroupLasso& problem) {
  const Grouping& groups = problem.groups;
  if (!is_float(problem.type)) throw InputError("weights must be floats, not ", name(problem.type));
  if (problem.rows < 1 || problem.columns < 1) throw InputError("the matrix of weights is empty");
  if (groups.block_rows < 1 || groups.block_columns < 1 || groups.label_count.value_or(1) < 1) {
    throw InputError("blocks need at least one element, and labels at least one group");
  }
  if (groups.label_count && problem.rows * problem.columns > lasso::kMostLabelledWeights) {
    throw InputError("labels can group at most ", lasso::kMostLabelledWeights, " weights");
  }
  for (const double amount : {problem.lambda, problem.l1}) {
    if (!std::isfinite(amount) || amount < 0) {
      throw InputError("lambda and l1 must be finite and 0 or more, not ", amount);
    }
  }
  if (problem.pruned_groups < 0 || problem.pruned_groups > group_count(problem)) {
    throw InputError("cannot prune ", problem.pruned_groups, " of ", group_count(problem),
                     " groups");
  }
}

Index group_count(const GroupLasso& problem) { return lasso::groups_of(problem).count; }

Index plan_tile_rows(const GroupLasso& problem, Index wanted) {
  const Index least = problem.groups.label_count ? 1 : lasso::plan_stages(problem)[0].down.cell;
  return std::clamp(wanted, least, problem.rows);
}

Index scratch_bytes(const GroupLasso& problem) {
  const Index groups = group_count(problem);
  Index sums = groups * kBytesOf<double>;
  if (problem.groups.label_count) {
    sums +=
        groups * (2 * kBytesOf<Index> + lasso::label_copies(groups) * kBytesOf<lasso::LabelSum>);
  } else {
    for (const lasso::Stage& stage : lasso::plan_stages(problem)) {
      if (!stage.is_last()) sums += stage.down.cells * stage.across.cells * kBytesOf<double>;
    }
  }
  // A factor and a strength for each group; pruning sorts pairs between two buffers.
  const Index words = problem.pruned_groups > 0 ? 7 : 2;
  return (problem.l1 > 0 ? 2 : 1) * sums + words * groups * kBytesOf<double>;
}

namespace lasso {

Groups groups_of(const GroupLasso& problem) {
  const Index block_rows = std::min(problem.groups.block_rows, problem.rows);
  const Index block_columns = std::min(problem.groups.block_columns, problem.columns);
  const Index across = divide_up(problem.columns, block_columns);
  return {problem.groups.label_count.value_or(divide_up(problem.rows, block_rows) * across),
          problem.rows,
          problem.columns,
          block_rows,
          block_columns,
          across,
          problem.lambda,
          problem.weigh_by_size};
}

std::vector<Range> tile_ranges(const GroupLasso& problem, Index tile_rows) {
  validate(problem);
  if (tile_rows != plan_tile_rows(problem, tile_rows)) {
    throw InputError("a tile cannot have ", counted(tile_rows, "row"), "; ask plan_tile_rows()");
  }
  const Cuts down = plan_stages(problem)[0].down;
  std::vector<Range> ranges;
  for (Index first = 0; first < problem.rows; first += ranges.back().count) {
    Index end = std::min(first + tile_rows, problem.rows);
    if (!problem.groups.label_count && end < problem.rows) end -= end % down.block % down.cell;
    ranges.push_back({first, end - first});
  }
  return ranges;
}

LassoTiles one_tile(const GroupLasso& problem, LassoInput input) {
  if (input.weights == nullptr) throw InputError("the weights are missing");
  if (problem.groups.label_count && input.labels == nullptr) {
    throw InputError("the grouping is by labels, but the labels are missing");
  }
  return {problem.rows, [input](Index /*first_row*/, Index /*rows*/) { return input; }};
}

void require_finite(double penalty) {
  if (std::isfinite(penalty)) return;
  throw InputError("a weight is NaN or infinite, or the penalty is too large for float64");
}

}  // namespace lasso
}  // namespace gpudist
