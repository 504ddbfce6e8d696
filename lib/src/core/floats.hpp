#pragma once

// The four floating-point types that weights are stored in.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// An IEEE half-precision number, as stored.
struct Float16 {
  std::uint16_t bits = 0;

  GPUDIST_HOST_DEVICE explicit operator double() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    // Masks in place of branches let loops over this vectorise.
    const std::int32_t magnitude = bits & 0x7FFF;
    const std::int32_t subnormal = -static_cast<std::int32_t>(magnitude < 0x0400);
    const std::int32_t special = -static_cast<std::int32_t>(magnitude >= 0x7C00);
    const std::int32_t rebiased = ((magnitude << 13) + (112 << 23)) | (special & 0x7F800000);
    const auto small = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::int32_t sign = (bits & 0x8000) << 16;
    return std::bit_cast<float>((small & subnormal) | (rebiased & ~subnormal) | sign);
#endif
  }
};

/// The upper half of a float.
struct BFloat16 {
  std::uint16_t bits = 0;

  GPUDIST_HOST_DEVICE explicit operator double() const {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  }
};

GPUDIST_HOST_DEVICE inline std::uint16_t float16_bits(float value) {
#ifdef __CUDA_ARCH__
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFF;
  const std::uint32_t normal = (magnitude - (112U << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  // Floats from 0.5 on lie as far apart as subnormal halves do, so this addition rounds.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
      std::bit_cast<std::uint32_t>(0.5F);
  return ((bits >> 16) & 0x8000) | (magnitude < (113U << 23) ? subnormal : normal);
#endif
}

/// `value` as a T, rounded to even; a 16-bit type is reached through float, and must have the
/// range.
template <class T>
GPUDIST_HOST_DEVICE T rounded_to(double value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return {float16_bits(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    return {static_cast<std::uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)};
  } else {
    return static_cast<T>(value);
  }
}

/// Calls `visit` with a zero of the C++ type that stands for `type`, which is a float type.
template <class Visit>
auto visit_float(ScalarType type, Visit visit) {
  if (type == ScalarType::float16) return visit(Float16{});
  if (type == ScalarType::bfloat16) return visit(BFloat16{});
  if (type == ScalarType::float32) return visit(float{});
  return visit(double{});
}

}  // namespace gpudist
