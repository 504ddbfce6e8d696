#pragma once

// The results of expdist. Each writer takes a job whose output is open.

#include <span>
#include <string>
#include <vector>

#include "gpudist/core/types.hpp"
#include "core/pair_list.hpp"
#include "job/run.hpp"

namespace gpudist::app {

std::vector<std::string> pose_cost_header(Index gradient_columns);
/// `gradient` has no columns if it was not asked for.
void write_pose_costs(Index first_pose, std::span<const double> cost,
                      MatrixView<const double> gradient, Job& job);

std::vector<std::string> pair_cost_header();
/// For CSV, or for a part: some pairs of a collection of `sets` sets.
void write_pair_costs(const PairList& pairs, std::span<const double> cost, Index sets, Job& job);
/// For HDF5.
void write_cost_matrix(std::span<const double> cost, Index sets, Job& job);

}  // namespace gpudist::app
