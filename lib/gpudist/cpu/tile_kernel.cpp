// The one-thread kernels of pairwise and knn, compiled by Highway once per instruction set. The
// common forms keep 4 queries x 2 vectors of training rows in registers. Any other tree runs a step
// at a time over a row of the tile, which spreads the cost of interpreting it over 128 pairs.

#include "gpudist/cpu/tile_kernel.hpp"

#include <limits>

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "gpudist/cpu/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpudist/cpu/tile_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>
// This needs highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using metrics::Form;
using metrics::Op;

template <class T>
using Tag = hn::CappedTag<T, kWidestVector>;
template <class T>
constexpr Index kLanes = static_cast<Index>(hn::MaxLanes(Tag<T>()));

template <Form kForm, bool kWeighted, class V>
HWY_INLINE V add_term(V sum, V x, V y, V w) {
  if constexpr (kForm == Form::product) {
    return kWeighted ? hn::MulAdd(w, x * y, sum) : hn::MulAdd(x, y, sum);
  } else if constexpr (kForm == Form::squared_difference) {
    const V difference = x - y;
    return hn::MulAdd(kWeighted ? w * difference : difference, difference, sum);
  } else {
    return kWeighted ? hn::MulAdd(w, hn::Abs(x - y), sum) : sum + hn::Abs(x - y);
  }
}

template <Form kForm, bool kWeighted, class T>
HWY_NOINLINE void add_run(const TileRun<T>& run, T* sums) {
  constexpr int kQueries = 4;
  constexpr int kSums = 2 * kQueries;
  const Tag<T> d;
  for (Index row = 0; row < run.rows; row += 2 * kLanes<T>) {
    for (Index query = 0; query < run.queries; query += kQueries) {
      std::array<hn::Vec<Tag<T>>, kSums> block;
#pragma GCC unroll 8
      for (int i = 0; i < kSums; ++i) block[i] = hn::Zero(d);
      for (Index column = 0; column < run.columns; ++column) {
        const T* y = run.y + column * kPanelStride + row;
        const auto w = hn::Set(d, run.w[column]);
#pragma GCC unroll 8
        for (int i = 0; i < kSums; ++i) {
          const auto x = hn::Set(d, run.x[(query + i / 2) * metrics::kRunColumns + column]);
          block[i] = add_term<kForm, kWeighted>(block[i], x, hn::Load(d, y + i % 2 * kLanes<T>), w);
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kSums; ++i) {
        T* sum = sums + (query + i / 2) * kTileRows + row + i % 2 * kLanes<T>;
        hn::Store(hn::Load(d, sum) + block[i], d, sum);
      }
    }
  }
}

template <class T>
void add_form(const metrics::Reduction& reduction, const TileRun<T>& run, T* sums) {
  constexpr std::array kKernels{
      std::array{add_run<Form::absolute_difference, false, T>,
                 add_run<Form::absolute_difference, true, T>},
      std::array{add_run<Form::squared_difference, false, T>,
                 add_run<Form::squared_difference, true, T>},
      std::array{add_run<Form::product, false, T>, add_run<Form::product, true, T>}};
  kKernels.at(static_cast<int>(reduction.form) - 1)[reduction.weighted ? 1 : 0](run, sums);
}

/// One operator on one vector. Highway's Log and Exp have limited domains, which this completes.
template <Op kOp, class T, class V>
HWY_INLINE V operate(V a, V b, V c) {
  const Tag<T> d;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  if constexpr (kOp == Op::negate) return zero - a;
  if constexpr (kOp == Op::abs) return hn::Abs(a);
  if constexpr (kOp == Op::square) return a * a;
  if constexpr (kOp == Op::sqrt) return hn::Sqrt(a);
  if constexpr (kOp == Op::add) return a + b;
  if constexpr (kOp == Op::subtract) return a - b;
  if constexpr (kOp == Op::multiply) return a * b;
  if constexpr (kOp == Op::divide) return a / b;
  if constexpr (kOp == Op::min) return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
  if constexpr (kOp == Op::max) return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
  if constexpr (kOp == Op::less) return hn::IfThenElseZero(a < b, one);
  if constexpr (kOp == Op::less_equal) return hn::IfThenElseZero(a <= b, one);
  if constexpr (kOp == Op::equal) return hn::IfThenElseZero(a == b, one);
  if constexpr (kOp == Op::not_equal) return hn::IfThenZeroElse(a == b, one);
  if constexpr (kOp == Op::choose) return hn::IfThenElse(a == zero, c, b);
  if constexpr (kOp == Op::log) {
    const auto is_usual = hn::And(a > zero, a < infinity);
    const V nan = hn::Set(d, std::numeric_limits<T>::quiet_NaN());
    const V unusual =
        hn::IfThenElse(a == zero, hn::Neg(infinity), hn::IfThenElse(a < zero, nan, a));
    return hn::IfThenElse(is_usual, hn::Log(d, hn::IfThenElse(is_usual, a, one)), unusual);
  }
  if constexpr (kOp == Op::exp) {
    const V reach = hn::Set(d, sizeof(T) == sizeof(float) ? 80 : 700);
    const V root = hn::Exp(d, hn::Max(hn::Neg(reach), hn::Min(a * hn::Set(d, 0.5), reach)));
    return hn::IfThenElse(hn::IsNaN(a), a, root * root);
  }
}

template <Op kOp, class T>
HWY_INLINE void run_step(LaneValues<T> a, LaneValues<T> b, LaneValues<T> c, T* out, Index count) {
  const Tag<T> d;
#pragma GCC unroll 2
  for (Index i = 0; i < count; i += kLanes<T>) {
    hn::Store(
        operate<kOp, T>(hn::Load(d, a.data + (i & a.mask)), hn::Load(d, b.data + (i & b.mask)),
                        hn::Load(d, c.data + (i & c.mask))),
        d, out + i);
  }
}

template <class T>
void run_steps(std::span<const LaneProgram::Step> steps, const LaneValues<T>* slots, Index rows) {
  for (const LaneProgram::Step& step : steps) {
    const LaneValues<T> a = slots[step.operands[0]];
    const LaneValues<T> b = slots[step.operands[1]];
    const LaneValues<T> c = slots[step.operands[2]];
    T* out = slots[step.out].data;
    const Index count = slots[step.out].mask == 0 ? kLanes<T> : rows;
    // clang-format off
    switch (step.op) {
      case Op::negate: run_step<Op::negate>(a, b, c, out, count); break;
      case Op::abs: run_step<Op::abs>(a, b, c, out, count); break;
      case Op::square: run_step<Op::square>(a, b, c, out, count); break;
      case Op::sqrt: run_step<Op::sqrt>(a, b, c, out, count); break;
      case Op::exp: run_step<Op::exp>(a, b, c, out, count); break;
      case Op::log: run_step<Op::log>(a, b, c, out, count); break;
      case Op::add: run_step<Op::add>(a, b, c, out, count); break;
      case Op::subtract: run_step<Op::subtract>(a, b, c, out, count); break;
      case Op::multiply: run_step<Op::multiply>(a, b, c, out, count); break;
      case Op::divide: run_step<Op::divide>(a, b, c, out, count); break;
      case Op::min: run_step<Op::min>(a, b, c, out, count); break;
      case Op::max: run_step<Op::max>(a, b, c, out, count); break;
      case Op::less: run_step<Op::less>(a, b, c, out, count); break;
      case Op::less_equal: run_step<Op::less_equal>(a, b, c, out, count); break;
      case Op::equal: run_step<Op::equal>(a, b, c, out, count); break;
      case Op::not_equal: run_step<Op::not_equal>(a, b, c, out, count); break;
      case Op::choose: run_step<Op::choose>(a, b, c, out, count); break;
      // clang-format on
      default:
        for (Index i = 0; i < count; ++i) {
          out[i] = static_cast<T>(apply(step.op, a.data[i & a.mask], b.data[i & b.mask], 0));
        }
    }
  }
}

void select_kernels(TileKernels<float>& single, TileKernels<double>& wide) {
  single = {add_form<float>, run_steps<float>};
  wide = {add_form<double>, run_steps<double>};
}

}  // namespace
}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

template <class T>
TileKernels<T> tile_kernels(InstructionSet set) {
  std::pair<TileKernels<float>, TileKernels<double>> both{};
  GPUDIST_FOR_INSTRUCTION_SET(set, select_kernels)(both.first, both.second);
  return std::get<TileKernels<T>>(both);
}

template TileKernels<float> tile_kernels(InstructionSet);
template TileKernels<double> tile_kernels(InstructionSet);

}  // namespace gpudist::cpu
#endif
