#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

struct Picture {
  using Colour = std::array<std::uint8_t, 3>;
  static constexpr Colour kWhite{255, 255, 255};

  int width = 0;
  int height = 0;
  std::vector<Colour> pixels;  ///< row by row, from the top

  Colour& at(int x, int y) { return pixels[Index{y} * width + x]; }
  /// As much of the rectangle as lies in the picture.
  void fill(int left, int top, int columns, int rows, Colour colour);
  /// Whether it has a glyph for each character: those of lengths, the usual units and the axes.
  static bool can_print(std::string_view text);
  /// In white.
  void print(int left, int top, std::string_view text);
};

/// The bytes of a PNG file.
std::string encode_png(const Picture& picture);

}  // namespace gpudist::io
