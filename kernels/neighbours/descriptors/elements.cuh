#pragma once

#include "core/floats.hpp"

namespace gpudist::cuda::descriptors {

/// Calls `use` with `rows` as a pointer to their elements.
template <class Use>
__device__ auto with_elements(ScalarType type, const std::uint8_t* rows, Use use) {
  if (type == ScalarType::float32) return use(reinterpret_cast<const float*>(rows));
  if (type == ScalarType::float16) return use(reinterpret_cast<const Float16*>(rows));
  if (type == ScalarType::float64) return use(reinterpret_cast<const double*>(rows));
  if (type == ScalarType::int8) return use(reinterpret_cast<const std::int8_t*>(rows));
  return use(rows);
}

}  // namespace gpudist::cuda::descriptors
