// The sums of cells, compiled by Highway once per instruction set.
//
// Squares are summed in float64, which holds those of every narrower type exactly. Wide cells are
// summed along their rows; narrow ones down their columns first, so both read memory in order.

#include "lasso/cpu/kernels.hpp"

#include <array>
#include <numeric>

#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lasso/cpu/cells.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using lasso::Range;

using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles kDoubles;
constexpr Index kLanes = hn::MaxLanes(kDoubles);
/// A run of this many elements repays the adding up of a vector's lanes.
constexpr Index kLongRun = 32;

template <class T>
HWY_INLINE Vector widened(const T* values) {
  const hn::Rebind<float, Doubles> floats;
  if constexpr (sizeof(T) == sizeof(double)) {
    return hn::LoadU(kDoubles, reinterpret_cast<const double*>(values));
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(kDoubles, hn::LoadU(floats, values));
  } else if constexpr (std::is_same_v<T, Float16> && HWY_TARGET <= HWY_AVX2) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(values);
    const hn::Rebind<hwy::float16_t, Doubles> tag;
    return hn::PromoteTo(kDoubles, hn::PromoteTo(floats, hn::LoadU(tag, halves)));
  } else if constexpr (std::is_same_v<T, Float16>) {
    // Highway's own conversion turns infinity and NaN into numbers where no instruction does it.
    std::array<double, kLanes> lanes;
    for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<double>(values[lane]);
    return hn::LoadU(kDoubles, lanes.data());
  } else {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, Doubles>(), &values->bits);
    const auto words = hn::PromoteTo(hn::Rebind<std::uint32_t, Doubles>(), bits);
    return hn::PromoteTo(kDoubles, hn::BitCast(floats, hn::ShiftLeft<16>(words)));
  }
}

/// lasso::scaled_square() with a scale of 1, added to `sum`.
template <class T>
HWY_INLINE Vector add_squares(Vector sum, const T* values, double l1) {
  const Vector zero = hn::Zero(kDoubles);
  Vector value = widened(values);
  if constexpr (std::is_same_v<T, lasso::Partial>) {
    return sum + hn::IfThenElse(value < zero, value * value, value);
  }
  if (l1 > 0) {
    value = hn::Abs(value) - hn::Set(kDoubles, l1);
    value = hn::IfThenZeroElse(value < zero, value);
  }
  return hn::MulAdd(value, value, sum);
}

template <class T>
HWY_INLINE double sum_run(const T* values, Index count, double l1) {
  double sum = 0;
  Index at = 0;
  if (count >= 4 * kLanes) {
    Vector a = hn::Zero(kDoubles);
    Vector b = a;
    Vector c = a;
    Vector d = a;
    for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
      a = add_squares(a, values + at, l1);
      b = add_squares(b, values + at + kLanes, l1);
      c = add_squares(c, values + at + 2 * kLanes, l1);
      d = add_squares(d, values + at + 3 * kLanes, l1);
    }
    for (; at + kLanes <= count; at += kLanes) a = add_squares(a, values + at, l1);
    sum = hn::GetLane(hn::SumOfLanes(kDoubles, (a + b) + (c + d)));
  }
  for (; at < count; ++at) sum += lasso::scaled_square(values[at], l1, 1);
  return sum;
}

/// Part of a matrix.
template <class T>
struct Window {
  const T* corner;
  Index pitch;
  Index rows;
  Index columns;

  Window part(Range range) const { return {corner + range.first, pitch, rows, range.count}; }
};

template <class T>
void sum_down(const Window<T>& window, double l1, double* sums) {
  constexpr Index kRowsAtOnce = 8;
  std::fill_n(sums, window.columns, 0.0);
  for (Index first = 0; first < window.rows; first += kRowsAtOnce) {
    const Index rows = std::min(kRowsAtOnce, window.rows - first);
    const T* values = window.corner + first * window.pitch;
    Index column = 0;
    for (; column + kLanes <= window.columns; column += kLanes) {
      Vector sum = hn::LoadU(kDoubles, sums + column);
      for (Index row = 0; row < rows; ++row) {
        sum = add_squares(sum, values + row * window.pitch + column, l1);
      }
      hn::StoreU(sum, kDoubles, sums + column);
    }
    for (; column < window.columns; ++column) {
      double sum = sums[column];
      for (Index row = 0; row < rows; ++row) {
        sum += lasso::scaled_square(values[row * window.pitch + column], l1, 1);
      }
      sums[column] = sum;
    }
  }
}

template <class T>
HWY_INLINE double finish_cell(const lasso::CellJob& job, const Window<T>& cell, double sum) {
  const double scale = lasso::kMayLeaveRange<T> ? lasso::scale_for(sum) : 1;
  if (scale == 1) return lasso::cell_result(job.stage, sum, 1);
  long double scaled = 0;
  for (Index row = 0; row < cell.rows; ++row) {
    for (Index column = 0; column < cell.columns; ++column) {
      scaled += lasso::scaled_square(cell.corner[row * cell.pitch + column], job.l1, scale);
    }
  }
  return lasso::cell_result(job.stage, static_cast<double>(scaled), scale);
}

/// The cells `across` of one band, whose rows are `band`.
template <class T>
HWY_INLINE void sum_band(const lasso::CellJob& job, const Window<T>& band, Range across,
                         double* out) {
  const lasso::Cuts cuts = job.stage.across;
  if (job.stage.has_whole_rows()) {
    *out = finish_cell(job, band, sum_run(band.corner, band.rows * band.columns, job.l1));
  } else if (cuts.cell >= kLongRun || job.stage.down.cell == 1) {
    for (Index index = across.first; index < across.first + across.count; ++index) {
      const Window<T> cell = band.part(cuts[index]);
      double sum = 0;
      for (Index row = 0; row < cell.rows; ++row) {
        sum += sum_run(cell.corner + row * cell.pitch, cell.columns, job.l1);
      }
      out[index] = finish_cell(job, cell, sum);
    }
  } else {
    std::array<double, kStripColumns> sums;
    const Index start = cuts[across.first].first;
    const Range last = cuts[across.first + across.count - 1];
    sum_down(band.part({start, last.first + last.count - start}), job.l1, sums.data());
    for (Index index = across.first; index < across.first + across.count; ++index) {
      const Range columns = cuts[index];
      const double* first = sums.data() + (columns.first - start);
      const double sum = std::accumulate(first, first + columns.count, 0.0);
      out[index] = finish_cell(job, band.part(columns), sum);
    }
  }
}

template <class T>
void sum_bands(const lasso::CellJob job, const T* values, Range bands, Range across) {
  const Index pitch = job.stage.across.length;
  const Index first_row = job.stage.down[job.bands.first].first;
  if constexpr (!std::is_same_v<T, lasso::Partial>) {
    if (job.stage.has_single_elements()) {
      // A task takes whole rows, or else part of one.
      const Index first = bands.first * pitch + across.first;
      const T* weights = values + (first - first_row * pitch);
      for (Index at = 0; at < bands.count * across.count; ++at) {
        job.out[first + at] =
            std::abs(lasso::toward_zero(static_cast<double>(weights[at]), job.l1));
      }
      return;
    }
  }
  for (Index band = bands.first; band < bands.first + bands.count; ++band) {
    const Range rows = job.stage.down[band];
    sum_band(job, Window<T>{values + (rows.first - first_row) * pitch, pitch, rows.count, pitch},
             across, job.out + band * job.stage.across.cells);
  }
}

}  // namespace

void sum_cells(const lasso::CellJob& job, Range bands, Range across) {
  lasso::visit_values(job, [&](const auto* values) { sum_bands(job, values, bands, across); });
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

CellKernel cell_kernel(InstructionSet set) { return GPUDIST_FOR_INSTRUCTION_SET(set, sum_cells); }

}  // namespace gpudist::cpu
#endif
