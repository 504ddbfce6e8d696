#pragma once

// Each of these queues one step of lasso::Driver.

#include "kernels/runtime/resources.hpp"
#include "lasso/labels.hpp"
#include "lasso/rules.hpp"

namespace gpudist::cuda {

inline constexpr int kLassoThreads = 256;
/// The values of scratch memory that launch_penalty() needs.
inline constexpr Index kPenaltyParts = 1024;

void launch_cells(const lasso::CellJob& job, cudaStream_t stream);
void launch_label_peaks(const lasso::LabelJob& job, cudaStream_t stream);
void launch_label_sums(const lasso::LabelJob& job, cudaStream_t stream);
void launch_label_norms(const lasso::LabelSums& state, double* norms, Index* sizes,
                        cudaStream_t stream);
void launch_penalty(const lasso::Groups& groups, double* parts, double* penalty,
                    cudaStream_t stream);
void launch_shrink(const lasso::ShrinkJob& job, cudaStream_t stream);
void launch_prune(const lasso::PruneJob& job, Buffer& scratch, cudaStream_t stream);
void launch_apply(const lasso::ApplyJob& job, cudaStream_t stream);

}  // namespace gpudist::cuda
