#pragma once

#include <bit>
#include <cstdint>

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

}  // namespace gpudist
