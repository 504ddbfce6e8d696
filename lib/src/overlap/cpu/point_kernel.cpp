// Derivatives by points, compiled by Highway once per instruction set. Points of a lie across the
// lanes, and those of b are broadcast to them in turn.

#include "gpudist/cpu/overlap.hpp"

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "overlap/cpu/point_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>
// This one must follow it.
#include <hwy/contrib/math/math-inl.h>

#undef GPUDIST_TERM_FUNCTION
#define GPUDIST_TERM_FUNCTION HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> kTag;
constexpr Index kLanes = hn::MaxLanes(kTag);
using Real = hn::Vec<hn::ScalableTag<double>>;

HWY_INLINE Real constant(double value) { return hn::Set(kTag, value); }
HWY_INLINE Real root(Real value) { return hn::Sqrt(value); }
HWY_INLINE Real exponential(Real value) {
  return hn::IfThenElse(hn::IsNaN(value), value, hn::Exp(kTag, value));
}

#include "overlap/point_terms_inl.hpp"

template <int kDimensions, bool kFull>
void sum_rows(const PointOverlaps& job, Range range, double* rows) {
  using Terms = PointTerms<kDimensions, kFull>;
  std::array<double, kLanes> lanes{};
  for (Index first = range.first; first < range.end(); first += kLanes) {
    const Index count = std::min(kLanes, range.end() - first);
    Terms terms{job.formula};
    for (int i = 0; i < Terms::kValues; ++i) {
      for (Index row = first; row < first + count; ++row) {
        lanes[row - first] = i < kDimensions
                                 ? job.a.points[row * kDimensions + i]
                                 : job.a.variances[row * Terms::kVariances + i - kDimensions];
      }
      terms.point[i] = hn::LoadU(kTag, lanes.data());
    }
    for (Index j = 0; j < job.b.count; ++j)
      terms.add(job.b.points + j * kDimensions, job.b.variances + j * Terms::kVariances);
    for (int i = 0; i <= Terms::kValues; ++i) {
      hn::StoreU(terms.sums[i], kTag, lanes.data());
      for (Index lane = 0; lane < count; ++lane)
        rows[(first + lane) * (1 + Terms::kValues) + i] = lanes[lane];
    }
  }
}

}  // namespace

void sum_points(const PointOverlaps& job, Range range, double* rows) {
  const bool is_full = job.a.spread == Spread::full;
  if (job.a.dimensions == 2)
    return (is_full ? sum_rows<2, true> : sum_rows<2, false>)(job, range, rows);
  (is_full ? sum_rows<3, true> : sum_rows<3, false>)(job, range, rows);
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

Timings solve(const PointOverlaps& job, double* rows, const Options& options) {
  const Stopwatch stopwatch;
  validate(job);
  validate(options);
  const auto kernel = GPUDIST_FOR_INSTRUCTION_SET(options.instruction_set, sum_points);
  const Index piece = round_up(divide_up(32 * kKiB, job.b.count + 1), 8);
  for_each_piece({0, job.a.count}, piece, options.threads,
                 [&](Range range) { kernel(job, range, rows); });
  Timings timings;
  describe(options, timings);
  timings.total = timings.compute = stopwatch.seconds();
  return timings;
}

}  // namespace gpudist::cpu
#endif
