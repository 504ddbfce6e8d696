#pragma once

#include "gpudist/cuda/runtime.hpp"
#include "gpudist/problems/overlap/task.hpp"

namespace gpudist::cuda {

using Inputs = std::array<overlap::PointReader, 2>;

/// Rows of one set that a block summarises.
struct RowRange {
  int set = 0;
  int input = 0;
  Index first = 0;
  Index end = 0;
};

// Every pointer below, also within a struct, is one that the device can follow.

void summarise_ranges(const Inputs& inputs, const RowRange* ranges, Index count,
                      overlap::Summary* summaries, const Stream& stream);

/// Fills the records and boxes of `points`.
void arrange(const Inputs& inputs, const overlap::Catalogue& catalogue,
             const overlap::Arrangement& points, Buffer& scratch, const Stream& stream);

struct SumJob {
  overlap::Arrangement points;
  const overlap::Task* tasks = nullptr;
  int task_count = 0;
  unsigned units = 0;
  unsigned* units_taken = nullptr;  ///< starts at 0
  double* unit_sums = nullptr;      ///< units x columns
  double* task_sums = nullptr;      ///< tasks x columns
};

void sum_tasks(const overlap::Variant& variant, const SumJob& job, int multiprocessors,
               const Stream& stream);

}  // namespace gpudist::cuda
