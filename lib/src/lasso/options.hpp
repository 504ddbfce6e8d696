#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudist/core/types.hpp"
#include "job/run.hpp"
#include "lasso/groups.hpp"
#include "table_options.hpp"

namespace gpudist {

struct LassoOptions {
  Source in;
  TableOptions table;
  std::vector<std::string> select;
  std::vector<std::string> exclude;
  std::optional<int> output_axis;
  GroupChoice groups;
  bool weigh_by_size = false;
  double lambda = 1;
  bool broadcast = false;
  bool gradient = false;
  bool prox = false;
  std::optional<double> l1;
  std::optional<UnitDecimal> prune;
  bool report = false;
  std::optional<double> zero_below;
  std::optional<std::string> out_model;
  JobOptions job;

  void declare(Subcommand& subcommand);
  /// Refuses options that would have no effect.
  void validate() const;

  bool changes_weights() const { return prox || prune; }
  bool writes_hdf5() const;
  bool weights_go_to_out() const { return !out_model || writes_hdf5(); }
  GroupLasso problem_for(const io::Tensor& tensor, const Grouping& grouping, bool changes) const;
  void record(io::Hdf5Result& result) const;
};

}  // namespace gpudist
