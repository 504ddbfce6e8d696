// The norms of labelled groups, and the steps that take a thread per group.

#include <cub/block/block_reduce.cuh>

#include "kernels/lasso/launch.cuh"

namespace gpudist::cuda {
namespace {

using lasso::LabelJob;
using Word = unsigned long long;  // as the atomic functions spell it

/// The weights that a thread takes, a thread block's width apart.
constexpr int kLabelSteps = 16;

template <class T, class Visit>
__device__ void for_each_labelled(const LabelJob& job, Visit visit) {
  const auto* weights = static_cast<const T*>(job.input.weights);
  const Index first = Index{blockIdx.x} * kLassoThreads * kLabelSteps;
  const Index end = std::min(first + kLassoThreads * kLabelSteps, job.count);
  for (Index at = first + threadIdx.x; at < end; at += kLassoThreads) {
    const double weight = lasso::toward_zero(static_cast<double>(weights[at]), job.l1);
    const Index group = lasso::group_of_label(job.input.labels[at], job.state.groups, weight);
    if (group >= 0) visit(group, weight);
  }
}

template <class T>
__global__ void find_peaks(LabelJob job) {
  for_each_labelled<T>(job, [&](Index group, double weight) {
    auto* peak = reinterpret_cast<Word*>(job.state.peaks + group);
    const Word bits = lasso::magnitude_bits(weight);
    // A stale value is smaller, and costs only an atomic operation that was not needed.
    if (*peak < bits) atomicMax(peak, bits);
  });
}

/// A thread adds up its weights for as long as their label stays the same.
template <class T>
__global__ void sum_labels(LabelJob job) {
  lasso::LabelSum* sums = job.state.sums + thread_index() % job.state.copies * job.state.groups;
  lasso::LabelSum held{};
  Index held_group = -1;
  const auto release = [&] {
    if (held_group < 0) return;
    atomicAdd(reinterpret_cast<Word*>(&sums[held_group].size), held.size);
    for (int place = 0; place < lasso::kDigits; ++place) {
      if (held.digits[place] == 0) continue;
      atomicAdd(reinterpret_cast<Word*>(&sums[held_group].digits[place]), held.digits[place]);
    }
    held = {};
  };
  for_each_labelled<T>(job, [&](Index group, double weight) {
    if (group != held_group) release();
    held_group = group;
    add_to(held, lasso::label_term(weight, job.state.peaks[group]));
  });
  release();
}

__global__ void finish_labels(lasso::LabelSums state, double* norms, Index* sizes) {
  if (thread_index() < state.groups) finish_label(state, thread_index(), norms, sizes);
}

/// Each thread block adds its share of the groups' terms, in an order that the count decides.
__global__ void sum_penalties(lasso::Groups groups, double* sums) {
  using Reduce = cub::BlockReduce<double, kLassoThreads>;
  __shared__ Reduce::TempStorage shared;
  double sum = 0;
#pragma unroll 4
  for (Index group = thread_index(); group < groups.count; group += gridDim.x * kLassoThreads) {
    sum += groups.penalty(group);
  }
  sum = Reduce(shared).Sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

__global__ void shrink(lasso::ShrinkJob job) {
  if (thread_index() < job.groups.count) job(thread_index());
}

Index label_threads(const LabelJob& job) {
  return round_up(divide_up(job.count, kLabelSteps), kLassoThreads);
}

}  // namespace

void launch_label_peaks(const LabelJob& job, cudaStream_t stream) {
  visit_float(job.type, [&](auto zero) {
    launch(find_peaks<decltype(zero)>, label_threads(job), stream, job);
  });
}

void launch_label_sums(const LabelJob& job, cudaStream_t stream) {
  visit_float(job.type, [&](auto zero) {
    launch(sum_labels<decltype(zero)>, label_threads(job), stream, job);
  });
}

void launch_label_norms(const lasso::LabelSums& state, double* norms, Index* sizes,
                        cudaStream_t stream) {
  launch(finish_labels, state.groups, stream, state, norms, sizes);
}

void launch_penalty(const lasso::Groups& groups, double* parts, double* penalty,
                    cudaStream_t stream) {
  const Index blocks = std::min(divide_up(groups.count, 4 * kLassoThreads), kPenaltyParts);
  launch(sum_penalties, blocks * kLassoThreads, stream, groups, blocks == 1 ? penalty : parts);
  if (blocks == 1) return;
  const lasso::Groups sums{.count = blocks, .lambda = 1, .norms = parts};
  launch(sum_penalties, kLassoThreads, stream, sums, penalty);
}

void launch_shrink(const lasso::ShrinkJob& job, cudaStream_t stream) {
  launch(shrink, job.groups.count, stream, job);
}

}  // namespace gpudist::cuda
