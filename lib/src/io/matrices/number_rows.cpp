#include <bit>
#include <cmath>
#include <cstring>
#include <iomanip>

#include "core/scalars.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "kernels/runtime/memory.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

[[noreturn]] void refuse_value(const std::string& set, Index row, ExactNumber value) {
  if (std::isfinite(value)) {
    throw InputError(set, ", row ", row, ": ", value, " is too large to square; scale the ",
                     "descriptors to at most ", kMaxDescriptorMagnitude);
  }
  throw InputError(set, ", row ", row, ": ", std::isnan(value) ? "NaN" : "infinity",
                   " has no distance to anything; remove that descriptor, or repair it");
}

/// The first of `count` floats whose bits, less the sign, exceed `largest`; or `count`.
template <class Bits>
Index first_above(Bits largest, const std::uint8_t* floats, Index count) {
  const auto is_above = [&](Index i) {
    constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1U;
    return static_cast<Bits>(load<Bits>(floats + i * kBytesOf<Bits>) & kMagnitude) > largest;
  };
  // Without an early exit, this loop vectorises.
  Bits any = 0;
  for (Index i = 0; i < count; ++i) any |= static_cast<Bits>(is_above(i));
  if (any == 0) return count;
  Index first = 0;
  while (!is_above(first)) ++first;
  return first;
}

/// The bits of the largest value that has a distance.
std::uint64_t largest_bits(ScalarType type) {
  if (type == ScalarType::float64) return std::bit_cast<std::uint64_t>(kMaxDescriptorMagnitude);
  return type == ScalarType::float32 ? 0x7F7FFFFF : type == ScalarType::float16 ? 0x7BFF : 0x7F7F;
}

RowSource finite_rows(const MatrixSource& set) {
  if (!is_float(set.type)) return set.rows;
  const std::uint64_t largest = largest_bits(set.type);
  const Index size = bytes_of(set.type);
  RowSource checked =
      watched(set.rows, [=, name = set.name, type = set.type](Index first, RowBlock rows) {
        const Index count = rows.size() / size;
        const Index at = size == 2   ? first_above<std::uint16_t>(largest, rows.data, count)
                         : size == 4 ? first_above<std::uint32_t>(largest, rows.data, count)
                                     : first_above(largest, rows.data, count);
        if (at < count)
          refuse_value(name, first + at * size / rows.columns, value_at(type, rows.data, at));
      });
  if constexpr (cuda::kBuilt) {
    const Index count = set.rows.rows * set.columns;
    if (set.rows.gpu != nullptr &&
        cuda::first_above(*set.rows.gpu, largest, set.rows.data, size, count) == count) {
      return set.rows;
    }
  }
  return checked;
}

template <class Wide>
RowSource widened(const MatrixSource& set) {
  const auto widen = [set](Index row, const std::uint8_t* in, std::uint8_t* out) {
    for (Index column = 0; column < set.columns; ++column) {
      const ExactNumber value = value_at(set.type, in, column);
      const auto wide = static_cast<Wide>(value);
      if (wide != value) {
        throw InputError(
            set.name, ", row ", row, ": float64 would round ", std::setprecision(20), value,
            "; save the set as floats, or, if it is packed bits, use a metric for those");
      }
      std::memcpy(out + column * kBytesOf<Wide>, &wide, sizeof wide);
    }
  };
  return converted(finite_rows(set), set.columns * kBytesOf<Wide>, widen);
}

}  // namespace

ScalarType common_descriptor_type(ScalarType first, ScalarType second) {
  if (first == ScalarType::boolean) first = ScalarType::uint8;
  if (second == ScalarType::boolean) second = ScalarType::uint8;
  if (first == second && is_descriptor_type(first) && first != ScalarType::bfloat16) return first;
  const auto fits_float32 = [](ScalarType type) {
    return bytes_of(type) <= 2 || type == ScalarType::float32;
  };
  return fits_float32(first) && fits_float32(second) ? ScalarType::float32 : ScalarType::float64;
}

RowSource as_numbers(const MatrixSource& set, ScalarType type) {
  if (set.rows.rows == 0) return {0, set.columns * bytes_of(type), set.rows.read};
  if (bytes_of(set.type) == bytes_of(type) && is_float(set.type) == is_float(type)) {
    return finite_rows(set);
  }
  return type == ScalarType::float32 ? widened<float>(set) : widened<double>(set);
}

NumberRows as_numbers(const DescriptorSets& sets) {
  const auto& [query, train] = sets;
  if (query.columns != train.columns) {
    throw InputError("unequal widths: ", query.name, " is ", shape_and_type(query), " and ",
                     train.name, " is ", shape_and_type(train),
                     "; if they are packed bits, add `metric = bits`");
  }
  if (query.columns > kMaxDescriptorColumns) {
    throw InputError(query.name, " has ", query.columns, " columns, and the limit is ",
                     kMaxDescriptorColumns,
                     "; if its columns are the descriptors, add `transpose`");
  }
  const ScalarType type = common_descriptor_type(query.type, train.type);
  return {as_numbers(query, type), as_numbers(train, type), {Metric::l2, type, query.columns}};
}

}  // namespace gpudist::io
