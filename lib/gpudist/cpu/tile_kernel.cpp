// The one-thread kernels of pairwise and knn, compiled by Highway once per instruction set. The
// common forms keep 4 queries x 2 vectors of training rows in registers. Any other tree runs a step
// at a time over eight vectors of training rows, which spreads the cost of interpreting it.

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

/// The larger or the smaller value, or NaN if either is.
template <bool kLarger, class V>
HWY_INLINE V extreme(V a, V b) {
#if HWY_TARGET == HWY_AVX2
  // The instruction gives b if either is NaN, and a mask's bits are a NaN. That saves a slow blend.
  return (kLarger ? hn::Max(a, b) : hn::Min(a, b)) | hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(a));
#else
  return hn::IfThenElse(hn::Or(kLarger ? a > b : a < b, hn::IsNaN(a)), a, b);
#endif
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
  if constexpr (kOp == Op::min) return extreme<false>(a, b);
  if constexpr (kOp == Op::max) return extreme<true>(a, b);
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

constexpr int kHeldVectors = 8;

/// The value that passes from step to step in registers.
template <class T>
struct Held {
  std::array<hn::Vec<Tag<T>>, kHeldVectors> vectors;

  HWY_INLINE void fill(T value) {
#pragma GCC unroll 8
    for (int i = 0; i < kHeldVectors; ++i) vectors[i] = hn::Set(Tag<T>(), value);
  }
  HWY_INLINE void load(const T* from) {
#pragma GCC unroll 8
    for (int i = 0; i < kHeldVectors; ++i) vectors[i] = hn::Load(Tag<T>(), from + i * kLanes<T>);
  }
  HWY_INLINE void store(T* to) const {
#pragma GCC unroll 8
    for (int i = 0; i < kHeldVectors; ++i) hn::Store(vectors[i], Tag<T>(), to + i * kLanes<T>);
  }
  template <Op kOp>
  HWY_INLINE void apply(const T* b = nullptr, const T* c = nullptr) {
#pragma GCC unroll 8
    for (int i = 0; i < kHeldVectors; ++i) {
      const auto a = vectors[i];
      vectors[i] = operate<kOp, T>(a, kOp >= Op::add ? hn::Load(Tag<T>(), b + i * kLanes<T>) : a,
                                   kOp == Op::choose ? hn::Load(Tag<T>(), c + i * kLanes<T>) : a);
    }
  }
};

/// The operators that are too long to unroll work in memory.
template <class T>
HWY_NOINLINE void apply_in_place(Op op, T* values, const T* b) {
  const Tag<T> d;
  if (op == Op::exp || op == Op::log) {
    for (T* at = values; at < values + kHeldVectors * kLanes<T>; at += kLanes<T>) {
      const auto a = hn::Load(d, at);
      hn::Store(op == Op::exp ? operate<Op::exp, T>(a, a, a) : operate<Op::log, T>(a, a, a), d, at);
    }
    return;
  }
  for (Index i = 0; i < kHeldVectors * kLanes<T>; ++i) {
    values[i] = static_cast<T>(apply(op, values[i], op == Op::power ? b[i] : 0, 0));
  }
}

template <class T>
void run_steps(std::span<const LaneProgram::Step> steps, T* const* slots, Index rows) {
  Held<T> held;
  held.fill(0);
  for (Index row = 0; row < rows; row += kHeldVectors * kLanes<T>) {
    for (const LaneProgram::Step& step : steps) {
      if (step.source == LaneProgram::Source::single_value) held.fill(*slots[step.operands[0]]);
      if (step.source == LaneProgram::Source::slot) held.load(slots[step.operands[0]] + row);
      const T* b = slots[step.operands[1]] + row;
      // clang-format off
      switch (step.op) {
        case Op::x: break;
        case LaneProgram::kAbsoluteDifference:
          held.template apply<Op::subtract>(b);
          held.template apply<Op::abs>();
          break;
        case Op::negate: held.template apply<Op::negate>(); break;
        case Op::abs: held.template apply<Op::abs>(); break;
        case Op::square: held.template apply<Op::square>(); break;
        case Op::sqrt: held.template apply<Op::sqrt>(); break;
        case Op::add: held.template apply<Op::add>(b); break;
        case Op::subtract: held.template apply<Op::subtract>(b); break;
        case Op::multiply: held.template apply<Op::multiply>(b); break;
        case Op::divide: held.template apply<Op::divide>(b); break;
        case Op::min: held.template apply<Op::min>(b); break;
        case Op::max: held.template apply<Op::max>(b); break;
        case Op::less: held.template apply<Op::less>(b); break;
        case Op::less_equal: held.template apply<Op::less_equal>(b); break;
        case Op::equal: held.template apply<Op::equal>(b); break;
        case Op::not_equal: held.template apply<Op::not_equal>(b); break;
        case Op::choose: held.template apply<Op::choose>(b, slots[step.operands[2]] + row); break;
        default:
          held.store(slots[step.out] + row);
          apply_in_place(step.op, slots[step.out] + row, b);
          held.load(slots[step.out] + row);
      }
      // clang-format on
      if (step.stores) held.store(slots[step.out] + row);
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
