// The one-thread kernels of pairwise and knn, compiled by Highway once per instruction set. The
// common forms keep 4 queries x 2 vectors of training rows in registers. Any other tree runs a step
// at a time over a block, with one kernel for each operator.

#include "neighbours/cpu/tile_kernel.hpp"

#include <limits>

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbours/cpu/tile_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>
// This needs highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using metrics::Fold;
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

template <class V>
HWY_INLINE V quotient(V a, V b) {
  return a / b;
}

template <class V>
HWY_INLINE V three_halves(V a) {
  return a * hn::Sqrt(a);
}

#if HWY_TARGET == HWY_AVX3
/// For a >= 0. Four terms of a series correct the rough root, in a third of the divider's time.
HWY_INLINE hn::Vec512<double> three_halves(hn::Vec512<double> a) {
  const auto all = [](double value) { return hn::Set(Tag<double>(), value); };
  // Beyond these, the result is 0 or infinite anyway.
  const auto size = hn::Min(hn::Max(a, all(1e-300)), all(1e300));
  const hn::Vec512<double> inverse{_mm512_rsqrt14_pd(size.raw)};
  const auto root = size * inverse;
  const auto error = hn::NegMulAdd(root, inverse, all(1));
  const auto series = hn::MulAdd(hn::MulAdd(error, all(5.0 / 16), all(3.0 / 8)), error, all(0.5));
  return a * hn::MulAdd(root * error, series, root);
}

/// Intel's divider takes 16 cycles for 8 doubles, and Newton's method 6. Its last step leaves exact
/// quotients exact. Zeros and infinities end in NaN here, and only those lanes are divided.
HWY_INLINE hn::Vec512<double> quotient(hn::Vec512<double> a, hn::Vec512<double> b) {
  const auto one = hn::Set(Tag<double>(), 1);
  hn::Vec512<double> inverse{_mm512_rcp14_pd(b.raw)};
  inverse = hn::MulAdd(hn::NegMulAdd(b, inverse, one), inverse, inverse);
  inverse = hn::MulAdd(hn::NegMulAdd(b, inverse, one), inverse, inverse);
  const auto rough = a * inverse;
  const auto result = hn::CopySign(hn::MulAdd(hn::NegMulAdd(b, rough, a), inverse, rough), rough);
  const auto is_unusual = hn::IsNaN(result);
  if (HWY_LIKELY(hn::AllFalse(Tag<double>(), is_unusual))) return result;
  return hn::IfThenElse(is_unusual, a / b, result);
}
#endif

/// One operator on one vector. Highway's Log and Exp have limited domains, which this completes.
template <Op kOp, class T, class V>
HWY_INLINE V operate(V a, V b, V c) {
  const Tag<T> d;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V infinity = hn::Set(d, std::numeric_limits<T>::infinity());
  if constexpr (kOp == Op::x) return a;
  if constexpr (kOp == LaneProgram::kAbsoluteDifference) return hn::Abs(a - b);
  if constexpr (kOp == Op::negate) return zero - a;
  if constexpr (kOp == Op::abs) return hn::Abs(a);
  if constexpr (kOp == Op::square) return a * a;
  if constexpr (kOp == Op::sqrt) return hn::Sqrt(a);
  if constexpr (kOp == LaneProgram::kThreeHalves) return three_halves(a);
  if constexpr (kOp == Op::add) return a + b;
  if constexpr (kOp == Op::subtract) return a - b;
  if constexpr (kOp == Op::multiply) return a * b;
  if constexpr (kOp == Op::divide) return quotient(a, b);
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

/// Reads an operand of a step, one line after another.
template <class T>
struct Reader {
  const T* line;
  Index stride;
  bool is_single;

  HWY_INLINE Reader(const LaneStep<T>& bound, const Lanes<T>* values, int operand, Index first)
      : line(values[bound.step.operands[operand]].data + (bound.is_single[operand] ? 0 : first)),
        stride(values[bound.step.operands[operand]].stride),
        is_single(bound.is_single[operand]) {}

  template <int kVectors>
  HWY_INLINE std::array<hn::Vec<Tag<T>>, kVectors> next() {
    std::array<hn::Vec<Tag<T>>, kVectors> vectors;
    if (is_single) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) vectors[i] = hn::Set(Tag<T>(), *line);
    } else {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) vectors[i] = hn::Load(Tag<T>(), line + i * kLanes<T>);
    }
    line += stride;
    return vectors;
  }
};

/// Without a `kFold` it stores each line of results.
template <class T, Op kOp, Fold... kFold>
void run_step(const LaneStep<T>& bound, const Lanes<T>* values, Index lines, Index width) {
  constexpr int kVectors = kOp == Op::exp || kOp == Op::log ? 1 : kGroupVectors;
  constexpr bool kSums = ((kFold == Fold::sum) || ...);
  constexpr bool kStores = sizeof...(kFold) == 0;
  const Tag<T> d;
  const Index stride = values[bound.step.out].stride;
  for (Index first = 0; first < width; first += kVectors * kLanes<T>) {
    Reader<T> as(bound, values, 0, first);
    Reader<T> bs(bound, values, 1, first);
    Reader<T> cs(bound, values, 2, first);
    T* out = values[bound.step.out].data + first;
    std::array<hn::Vec<Tag<T>>, kVectors> totals;
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      totals[i] = kStores || kSums ? hn::Zero(d) : hn::Load(d, out + i * kLanes<T>);
    }
    for (Index line = 0; line < lines; ++line) {
      const auto a = as.template next<kVectors>();
      const auto b = bs.template next<kVectors>();
      const auto c = cs.template next<kVectors>();
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) {
        const auto result = operate<kOp, T>(a[i], b[i], c[i]);
        if constexpr (kStores) {
          hn::Store(result, d, out + line * stride + i * kLanes<T>);
        } else {
          totals[i] = kSums ? totals[i] + result : extreme<true>(result, totals[i]);
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kVectors && !kStores; ++i, out += kLanes<T>) {
      hn::Store(kSums ? hn::Load(d, out) + totals[i] : totals[i], d, out);
    }
  }
}

/// For the operators that have no vector form.
template <class T>
void run_scalar_step(const LaneStep<T>& bound, const Lanes<T>* values, Index lines, Index width) {
  const auto [out, stride] = values[bound.step.out];
  for (Index line = 0; line < lines; ++line) {
    for (Index i = 0; i < width; ++i) {
      const auto read = [&](int operand) {
        const Lanes<T>& lanes = values[bound.step.operands[operand]];
        return lanes.data[line * lanes.stride + (bound.is_single[operand] ? 0 : i)];
      };
      out[line * stride + i] = static_cast<T>(apply(bound.step.op, read(0), read(1), 0));
    }
  }
}

template <class T, Op kOp, Op... kOthers>
typename LaneStep<T>::Kernel find_step(Op op, std::optional<Fold> fold) {
  if (op != kOp) {
    if constexpr (sizeof...(kOthers) > 0) return find_step<T, kOthers...>(op, fold);
    return run_scalar_step<T>;
  }
  if constexpr (LaneProgram::can_fold(kOp, Fold::sum)) {
    if (fold == Fold::sum) return run_step<T, kOp, Fold::sum>;
  }
  if constexpr (LaneProgram::can_fold(kOp, Fold::largest)) {
    if (fold == Fold::largest) return run_step<T, kOp, Fold::largest>;
  }
  return run_step<T, kOp>;
}

template <class T>
TileKernels<T> kernels_of() {
  using enum Op;
  return {add_form<T>,
          find_step<T, x, LaneProgram::kAbsoluteDifference, LaneProgram::kThreeHalves, negate, abs,
                    square, sqrt, exp, log, add, subtract, multiply, divide, min, max, less,
                    less_equal, equal, not_equal, choose>,
          kGroupVectors * kLanes<T>};
}

void select_kernels(TileKernels<float>& single, TileKernels<double>& wide) {
  single = kernels_of<float>();
  wide = kernels_of<double>();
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
