#pragma once

#include <array>
#include <string_view>

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// The type of a stored number. In memory it has this machine's byte order, and a boolean is one
/// byte, 0 or 1.
enum class ScalarType {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16
};

constexpr std::string_view name(ScalarType type) {
  constexpr std::array kNames{"bool",    "int8",    "uint8",   "int16",  "uint16",
                              "int32",   "uint32",  "int64",   "uint64", "float16",
                              "float32", "float64", "bfloat16"};
  return kNames.at(static_cast<std::size_t>(type));
}

constexpr Index bytes_of(ScalarType type) {
  constexpr std::array kBytes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  return kBytes.at(static_cast<std::size_t>(type));
}

constexpr bool is_float(ScalarType type) { return type >= ScalarType::float16; }

}  // namespace gpudist
