// The one-thread overlap kernel, compiled by Highway once per instruction set. A tile of a lies
// across the lanes of a few vectors, and the points of b's tiles are broadcast to them in turn.

#include "overlap/cpu/engine.hpp"

#include <numbers>

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "overlap/cpu/kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

#undef GPUDIST_TERM_FUNCTION
#define GPUDIST_TERM_FUNCTION HWY_INLINE
#define GPUDIST_UNROLL _Pragma("GCC unroll 12")

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace overlap;  // NOLINT(google-build-using-namespace)

#include "overlap/terms_inl.hpp"

template <class Scalar>
struct Math {
  using Tag = hn::CappedTag<Scalar, kTilePoints / 2>;
  using Real = hn::Vec<Tag>;
  static constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag()));
  static constexpr bool kSingle = sizeof(Scalar) == sizeof(float);

  static HWY_INLINE Real constant(double value) {
    return hn::Set(Tag(), static_cast<Scalar>(value));
  }
  static HWY_INLINE Real larger(Real x, Real y) { return hn::Max(x, y); }
  // The divider works beside the multipliers, so refining an estimate would be no faster.
  static HWY_INLINE Real reciprocal(Real x) { return constant(1) / x; }
  static HWY_INLINE Real reciprocal_root(Real x) { return reciprocal(hn::Sqrt(x)); }

  /// 2^-q is a power of two times a Taylor series in the rest, good to the last two digits.
  static HWY_INLINE Real add_term(Real sum, Real x, Real y, Real weight) {
    constexpr int kMantissaBits = kSingle ? 23 : 52;
    constexpr int kDegree = kSingle ? 7 : 11;
    constexpr int kBias = kSingle ? 127 : 1023;
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    constexpr double kRounder = (Index{1} << kMantissaBits) + kBias;
    static constexpr auto kSeries = [] {
      std::array<double, kDegree + 1> series{1};
      for (int i = 1; i <= kDegree; ++i) series.at(i) = series.at(i - 1) * std::numbers::ln2 / i;
      return series;
    }();
    // At the bias, the power below is exactly 0. float32 jumps there early, to avoid slow
    // subnormals.
    Real q = x * y;
    q = kSingle ? hn::IfThenElse(q < constant(80), q, constant(kBias))
                : hn::Min(q, constant(kBias));
    const Real rounded = constant(kRounder) - q;
    const Real rest = (constant(kRounder) - rounded) - q;
    // Even and odd powers make two short chains instead of one long one.
    const Real square = rest * rest;
    std::array<Real, 2> halves{constant(kSeries[kDegree - 1]), constant(kSeries[kDegree])};
    GPUDIST_UNROLL
    for (int i = kDegree - 2; i >= 0; --i) {
      halves[i % 2] = hn::MulAdd(halves[i % 2], square, constant(kSeries[i]));
    }
    const Real series = hn::MulAdd(halves[1], rest, halves[0]);
    const auto bits = hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded);
    const Real power = hn::BitCast(Tag(), hn::ShiftLeft<kMantissaBits>(bits));
    return hn::MulAdd(power * weight, series, sum);
  }
};

template <class K>
class UnitSum {
 public:
  explicit UnitSum(const Unit& unit) : unit_(unit) {
    for (int i = 0; i < kTilePoints; ++i) {
      const Site<K> site = unit.load_a<K>(i);
      for (int value = 0; value < kValues; ++value) a_[value][i] = site.values[value];
    }
  }

  void write(double* out) {
    visit(unit_.top_level(), unit_.first_b_tile(), unit_.end_b_tile());
    unit_.recentre<K>(totals_);
    std::ranges::copy(totals_, out);
  }

 private:
  using Scalar = typename K::Scalar;
  using M = Math<Scalar>;
  using Tag = typename M::Tag;
  using VectorTerms = Terms<K, M>;
  using VectorSite = typename VectorTerms::RealSite;
  static constexpr int kValues = Site<K>::kValues;

  // NOLINTNEXTLINE(misc-no-recursion): kLevels deep
  HWY_NOINLINE void visit(int level, int first_tile, int end_tile) {
    const int step = tiles_under(level);
    for (int box = first_tile / step; box * step < end_tile; ++box) {
      if (!unit_.may_reach<K::kDimensions>(level, box)) continue;
      if (level == 0) {
        add_tile(box);
      } else {
        visit(level - 1, std::max(box * step, first_tile), std::min((box + 1) * step, end_tile));
      }
    }
  }

  HWY_INLINE VectorSite load_a(int first) const {
    VectorSite site;
    GPUDIST_UNROLL
    for (int i = 0; i < kValues; ++i) site.values[i] = hn::Load(Tag(), &a_[i][first]);
    return site;
  }

  HWY_NOINLINE void add_tile(int tile) {
    const int count = std::min(kTilePoints, unit_.b_points() - tile * kTilePoints);
    std::array<Site<K>, kTilePoints> b;
    const auto placed = unit_.placement_of_b<K>();
    for (int i = 0; i < count; ++i) b[i] = unit_.load_b<K>(tile, i, placed);

    const M math;
    std::array<typename VectorTerms::Sums, 2> sums;
    for (auto& half : sums) half.fill(M::constant(0));
    for (int first = 0; first < unit_.a_points(); first += 2 * M::kLanes) {
      const VectorSite lower = load_a(first);
      const VectorSite upper = load_a(first + M::kLanes);
      for (int j = 0; j < count; ++j) {
        VectorSite point;
        GPUDIST_UNROLL
        for (int i = 0; i < kValues; ++i) point.values[i] = hn::Set(Tag(), b[j].values[i]);
        VectorTerms(math).add_two(sums[0], sums[1], lower, upper, point);
      }
    }
    GPUDIST_UNROLL
    for (int i = 0; i < K::kColumns; ++i) {
      totals_[i] += hn::GetLane(hn::SumOfLanes(Tag(), sums[0][i] + sums[1][i]));
    }
  }

  alignas(64) std::array<std::array<Scalar, kTilePoints>, kValues> a_;
  const Unit& unit_;
  std::array<double, K::kColumns> totals_{};
};

// float32 always takes the wide form here: it costs a tenth more time, and halves the code.
template <class K>
void sum_unit(const Unit& unit, double* sums) {
  UnitSum<std::conditional_t<K::kSingle, typename K::Wide, K>>(unit).write(sums);
}

}  // namespace

OverlapKernel kernel_for(const overlap::Variant& variant) {
  return with_kind(variant, []<class K>(K /*kind*/) -> OverlapKernel { return sum_unit<K>; });
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

OverlapKernel overlap_kernel(InstructionSet set, const overlap::Variant& variant) {
  return GPUDIST_FOR_INSTRUCTION_SET(for_floats(set), kernel_for)(variant);
}

}  // namespace gpudist::cpu
#endif
