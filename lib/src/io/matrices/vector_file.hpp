#pragma once

// The files of the nearest-neighbour benchmarks: .fvecs, .ivecs and .bvecs, in which each row
// starts with its width, and .fbin, .u8bin and .i8bin, which start with their shape.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "gpudist/core/text.hpp"
#include "gpudist/core/types.hpp"

namespace gpudist::io {

struct VectorLayout {
  std::string_view suffix;
  ScalarType type;

  bool repeats_width() const { return suffix.ends_with("vecs"); }
};

inline std::optional<VectorLayout> vector_layout(const std::string& file_name) {
  using enum ScalarType;
  constexpr std::array kLayouts{VectorLayout{".fvecs", float32}, VectorLayout{".ivecs", int32},
                                VectorLayout{".bvecs", uint8},   VectorLayout{".fbin", float32},
                                VectorLayout{".u8bin", uint8},   VectorLayout{".i8bin", int8}};
  const std::string name = lower_case(file_name);
  const auto* found = std::ranges::find_if(
      kLayouts, [&](const VectorLayout& layout) { return name.ends_with(layout.suffix); });
  return found != kLayouts.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace gpudist::io
