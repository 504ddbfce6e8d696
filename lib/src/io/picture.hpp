#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

struct Picture {
  using Colour = std::array<std::uint8_t, 3>;
  static constexpr Colour kWhite{255, 255, 255};

  static constexpr int kLineHeight = 28;

  /// All black.
  Picture(int columns, int rows) : width(columns), height(rows), pixels(Index{columns} * rows) {}

  int width;
  int height;
  std::vector<Colour> pixels;  ///< row by row, from the top

  Colour& at(int x, int y) { return pixels[Index{y} * width + x]; }
  /// As much of the rectangle as lies in the picture.
  void fill(int left, int top, int columns, int rows, Colour colour);
  /// Smooth, and one pixel wide. Its ends are at least a pixel from the edges.
  void line(double from_x, double from_y, double to_x, double to_y, Colour colour);
  /// UTF-8, in white with a dark rim.
  void print(int left, int baseline, const std::string& text);
};

/// The bytes of a PNG file.
std::string encode_png(const Picture& picture);

}  // namespace gpudist::io
