#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#include "core/floats.hpp"

namespace gpudist {

/// Holds any stored integer or float without rounding.
using ExactNumber = long double;
static_assert(std::numeric_limits<ExactNumber>::digits >= 64);

template <class T>
T load(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Element `index` of an array of `type`.
inline ExactNumber value_at(ScalarType type, const std::uint8_t* array, Index index) {
  const std::uint8_t* bytes = array + index * bytes_of(type);
  // clang-format off
  switch (type) {
    case ScalarType::int8: return load<std::int8_t>(bytes);
    case ScalarType::int16: return load<std::int16_t>(bytes);
    case ScalarType::uint16: return load<std::uint16_t>(bytes);
    case ScalarType::int32: return load<std::int32_t>(bytes);
    case ScalarType::uint32: return load<std::uint32_t>(bytes);
    case ScalarType::int64: return load<std::int64_t>(bytes);
    case ScalarType::uint64: return load<std::uint64_t>(bytes);
    case ScalarType::float16: return static_cast<double>(Float16{load<std::uint16_t>(bytes)});
    case ScalarType::bfloat16: return static_cast<double>(BFloat16{load<std::uint16_t>(bytes)});
    case ScalarType::float32: return load<float>(bytes);
    case ScalarType::float64: return load<double>(bytes);
    default: return *bytes;
  }
  // clang-format on
}

}  // namespace gpudist
