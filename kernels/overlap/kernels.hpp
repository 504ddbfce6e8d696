#pragma once

#include "kernels/runtime/resources.hpp"
#include "overlap/task.hpp"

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

inline constexpr int kMostSmallSetPoints = 1024;

/// Summarises, sorts and boxes small sets in one launch, with the same outcome. It first fetches
/// `layouts`, whose curves it fits itself, and `staged` from pinned memory, the latter to `inputs`.
void arrange_small(const Inputs& staged, const Inputs& inputs, const overlap::SetLayout* layouts,
                   int sets, const overlap::Arrangement& points, const Stream& stream);

struct SumJob {
  overlap::Arrangement points;
  const overlap::Task* tasks = nullptr;  ///< null if there is only one, which saves a copy
  overlap::Task only_task;
  int task_count = 0;
  unsigned units = 0;
  unsigned* units_taken = nullptr;  ///< 0 before and after
  double* unit_sums = nullptr;      ///< units x columns
  double* task_sums = nullptr;      ///< tasks x columns

  GPUDIST_HOST_DEVICE const overlap::Task& task(int index) const {
    return tasks != nullptr ? tasks[index] : only_task;
  }
};

void sum_tasks(const overlap::Variant& variant, const SumJob& job, int multiprocessors,
               const Stream& stream);

}  // namespace gpudist::cuda
