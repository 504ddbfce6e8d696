// The matrices that follow from the norms, compiled by Highway once per instruction set.
//
// The groups' values are laid out beside a short run of weights. Each output is then a plain loop
// that the compiler vectorises, and the weights come from memory only once.

#include <array>

#include "lasso/cpu/kernels.hpp"
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lasso/cpu/apply.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

using lasso::ApplyJob;
using lasso::Range;

constexpr Index kRun = 1024;
using RunValues = std::array<double, kRun>;

/// The entries for part of a line on which each of `per_block` holds for `block` elements.
HWY_INLINE void spread_blocks(const double* per_block, Index block, Range part, double* out) {
  if (block == 1) {
    std::copy_n(per_block + part.first, part.count, out);
    return;
  }
  const Index end = part.first + part.count;
  for (Index at = part.first, index = lasso::quotient(at, block); at < end; ++index) {
    const Index count = std::min((index + 1) * block, end) - at;
    out = std::fill_n(out, count, per_block[index]);
    at += count;
  }
}

/// Gives each element of a run its group's entry of `per_group`, or else `fallback`.
void spread(const ApplyJob& job, Range run, const double* per_group, double fallback, double* out) {
  const lasso::Groups& groups = job.groups;
  if (job.input.labels != nullptr) {
    for (Index at = 0; at < run.count; ++at) {
      const Index label = job.input.labels[run.first + at];
      out[at] = label >= 0 && label < groups.count ? per_group[label] : fallback;
    }
    return;
  }
  const Index start = job.rows.first * groups.columns + run.first;
  if (groups.blocks_across == 1) {
    spread_blocks(per_group, groups.block_rows * groups.columns, {start, run.count}, out);
    return;
  }
  Index row = start / groups.columns;
  for (Index done = 0, column = start % groups.columns; done < run.count; ++row, column = 0) {
    const Index count = std::min(groups.columns - column, run.count - done);
    const Index first_group = lasso::quotient(row, groups.block_rows) * groups.blocks_across;
    spread_blocks(per_group + first_group, groups.block_columns, {column, count}, out + done);
    done += count;
  }
}

template <class T>
void apply_run(const ApplyJob& job, Range run) {
  using Derived = lasso::Derived<T>;
  constexpr lasso::GroupValues kNone;
  const T* weights = static_cast<const T*>(job.input.weights) + run.first;
  RunValues norms;
  RunValues others;
  if (job.broadcast != nullptr || job.gradient != nullptr) {
    spread(job, run, job.groups.norms, kNone.norm, norms.data());
  }
  if (job.broadcast != nullptr) {
    Derived* out = static_cast<Derived*>(job.broadcast) + run.first;
    for (Index at = 0; at < run.count; ++at) out[at] = static_cast<Derived>(norms[at]);
  }
  if (job.gradient != nullptr) {
    spread(job, run, job.strengths, kNone.strength, others.data());
    Derived* out = static_cast<Derived*>(job.gradient) + run.first;
    for (Index at = 0; at < run.count; ++at) {
      const lasso::GroupValues group{.norm = norms[at], .strength = others[at]};
      out[at] = static_cast<Derived>(group.gradient(static_cast<double>(weights[at])));
    }
  }
  if (job.weights != nullptr) {
    spread(job, run, job.factors, kNone.factor, others.data());
    T* out = static_cast<T*>(job.weights) + run.first;
    const double l1 = job.l1;
    for (Index at = 0; at < run.count; ++at) {
      const lasso::GroupValues group{.factor = others[at]};
      out[at] = rounded_to<T>(group.shrunk(static_cast<double>(weights[at]), l1));
    }
  }
}

}  // namespace

void apply_elements(const ApplyJob& job, Range elements) {
  const auto kernel = visit_float(job.type, [](auto zero) { return &apply_run<decltype(zero)>; });
  for (Index done = 0; done < elements.count; done += kRun) {
    kernel(job, {elements.first + done, std::min(kRun, elements.count - done)});
  }
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

ApplyKernel apply_kernel(InstructionSet set) {
  return GPUDIST_FOR_INSTRUCTION_SET(set, apply_elements);
}

}  // namespace gpudist::cpu
#endif
