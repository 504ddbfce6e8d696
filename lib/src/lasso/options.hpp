#pragma once

#include "gpudist/gpudist.hpp"
#include "job/run.hpp"
#include "lasso/groups.hpp"

namespace gpudist {

/// A checked job, and what follows from it.
struct LassoOptions : Lasso {
  /// Refuses values out of range, and fields that would have no effect.
  explicit LassoOptions(Lasso job);

  GroupChoice choice;
  bool has_datasets = true;  ///< unlike CSV

  bool changes_weights() const { return prox || prune; }
  bool weights_go_to_out() const { return has_datasets || !out_model; }
  GroupLasso problem_for(const io::Tensor& tensor, const Grouping& grouping, bool changes) const;
  void record(io::ResultWriter& result) const;
};

}  // namespace gpudist
