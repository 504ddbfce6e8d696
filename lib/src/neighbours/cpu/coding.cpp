#include "neighbours/cpu/coding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "metrics/measure.hpp"

namespace gpudist::cpu {
namespace {

// A column adds at most 2 * 128 * 255 to an int32 score.
constexpr Index kMostIntegerColumns = 32 * kKiB;
// The medians of this many rows lengthen the coded rows by a few percent over the true centre.
constexpr Index kSampleRows = 31;
// Up to this scale, what the float64 routine loses to underflow is below float32's own loss.
constexpr int kLargestScaleExponent = 470;
// No float32 score of two rows within this squared length overflows.
constexpr double kLargestSquaredLength = 0x1p120;

template <class T>
const T* elements(const std::uint8_t* row) {
  return reinterpret_cast<const T*>(row);
}

/// Whether every value is a whole number from 0 to 255, as in OpenCV's float32 SIFT.
template <class T>
bool holds_bytes(DescriptorRows rows, Index columns) {
  for (Index row = 0; row < rows.rows; ++row) {
    const T* values = elements<T>(rows.row(row));
    double deviation = 0;
#pragma omp simd reduction(+ : deviation)
    for (Index i = 0; i < columns; ++i) {
      // Adding 2^52 rounds to a whole number, which then lies in the lowest bits.
      const auto value = static_cast<double>(values[i]);
      const auto byte = static_cast<std::int32_t>(std::bit_cast<Index>(value + 0x1p52) & 255);
      deviation += std::abs(value - byte);
    }
    if (deviation != 0) return false;
  }
  return true;
}

double median(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Word float_bits(double value) { return std::bit_cast<Word>(static_cast<float>(value)); }

}  // namespace

Coding::Coding(const DescriptorSearch& search, InstructionSet set) : format_(search.format) {
  with_element_type(format_.type, [&]<class T>(T /*type*/) {
    const auto fits = [&](DescriptorRows rows) {
      return std::is_integral_v<T> || holds_bytes<T>(rows, format_.columns);
    };
    if (set != InstructionSet::portable && format_.columns <= kMostIntegerColumns &&
        fits(search.train) && fits(search.query)) {
      operands_ = set == InstructionSet::avx512_vpopcntdq ? Operands::bytes : Operands::shorts;
    } else {
      choose_frame<T>(search.train);
    }
  });
}

// Any centre and scale give exact results; good ones give tight bounds. Medians ignore outliers.
template <class T>
void Coding::choose_frame(DescriptorRows train) {
  std::vector<double> sample(std::min(kSampleRows, train.rows));
  const auto value = [&](Index pick, Index column) {
    const T* row = elements<T>(train.row(pick * train.rows / std::ssize(sample)));
    return static_cast<double>(row[column]);
  };
  centre_.assign(format_.columns, 0);
  for (Index column = 0; column < format_.columns && format_.metric == Metric::l2; ++column) {
    for (Index pick = 0; pick < std::ssize(sample); ++pick) sample[pick] = value(pick, column);
    centre_[column] = median(sample);
  }
  for (Index pick = 0; pick < std::ssize(sample); ++pick) {
    sample[pick] = 0;
    for (Index column = 0; column < format_.columns; ++column) {
      sample[pick] = std::max(sample[pick], std::abs(value(pick, column) - centre_[column]));
    }
  }
  int exponent = 0;
  std::frexp(median(sample), &exponent);
  scale_ = std::ldexp(1.0, std::min(-exponent, kLargestScaleExponent));
}

Index Coding::words() const {
  if (operands_ == Operands::floats) return format_.columns;
  return divide_up(format_.columns, operands_ == Operands::shorts ? 2 : 4);
}

RowTerms Coding::encode(const std::uint8_t* row, Side side, Word* out) const {
  return with_element_type(format_.type, [&]<class T>(T /*type*/) {
    if (operands_ == Operands::floats) return encode_floats(elements<T>(row), side, out);
    return operands_ == Operands::shorts
               ? encode_integers<std::uint16_t>(elements<T>(row), side, out)
               : encode_integers<std::uint8_t>(elements<T>(row), side, out);
  });
}

template <class T>
RowTerms Coding::encode_floats(const T* row, Side side, Word* out) const {
  const Index columns = format_.columns;
  double squared_length = 0;
#pragma omp simd reduction(+ : squared_length)
  for (Index i = 0; i < columns; ++i) {
    const auto coded = static_cast<float>((static_cast<double>(row[i]) - centre_[i]) * scale_);
    out[i] = std::bit_cast<Word>(coded);
    squared_length += static_cast<double>(coded) * coded;
  }
  if (squared_length > kLargestSquaredLength) {
    // With these terms the row excludes no other, and none excludes it.
    std::fill_n(out, columns, 0);
    return {float_bits(std::numeric_limits<float>::max()), float_bits(HUGE_VAL)};
  }
  const double error = (1.25 * static_cast<double>(columns) + 8) * 0x1p-24 * squared_length;
  const double underflow = side == Side::query ? static_cast<double>(columns) * 0x1p-120 : 0;
  return {float_bits(format_.metric == Metric::l2 ? error - squared_length / 2 : error),
          float_bits(2 * (error + underflow))};
}

// Training values are moved to [0, 255], and query values to [-128, 127]. The start makes up for
// that, except for a constant of the query, and for the half that an odd squared length loses.
template <class Operand, class T>
RowTerms Coding::encode_integers(const T* row, Side side, Word* out) const {
  constexpr int kMiddle = std::is_same_v<T, std::int8_t> ? 0 : 128;
  using Exact = std::conditional_t<std::is_integral_v<T>, int, double>;
  const Index columns = format_.columns;
  const int offset = side == Side::train ? 128 : 0;
  out[words() - 1] = 0;
  auto* bytes = reinterpret_cast<std::uint8_t*>(out);
  int sum = 0;
  int squares = 0;
  for (Index i = 0; i < columns; ++i) {
    const auto value = static_cast<std::int16_t>(static_cast<Exact>(row[i]) - kMiddle);
    const auto operand = static_cast<Operand>(value + offset);
    std::memcpy(bytes + i * kBytesOf<Operand>, &operand, sizeof operand);
    sum += value;
    squares += value * value;
  }
  const Index start = format_.metric == Metric::l2 ? -(squares / 2) : kMiddle * sum;
  return {static_cast<Word>(start), side == Side::query ? 1U : 0U};
}

}  // namespace gpudist::cpu
