#include "io/picture.hpp"

#include <png.h>

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist::io {
namespace {

constexpr int kGlyphColumns = 5;
constexpr int kGlyphRows = 7;
constexpr std::string_view kCharacters = "0125.mnpuxyz";
// clang-format off
constexpr std::array<std::string_view, kGlyphRows> kGlyphs{
  " ###    #    ###  #####                                                 ",
  "#   #  ##   #   # #                                                     ",
  "#   #   #       # ####        ## #  ####  ####  #   # #   # #   # ##### ",
  "#   #   #      #      #       # # # #   # #   # #   #  # #  #   #    #  ",
  "#   #   #     #       #       # # # #   # ####  #   #   #    ####   #   ",
  "#   #   #    #    #   #  ##   # # # #   # #     #   #  # #      #  #    ",
  " ###   ###  #####  ###   ##   # # # #   # #      #### #   #  ###  ##### "};
// clang-format on

}  // namespace

void Picture::fill(int left, int top, int columns, int rows, Colour colour) {
  for (int y = top; y < std::min(top + rows, height); ++y) {
    for (int x = left; x < std::min(left + columns, width); ++x) at(x, y) = colour;
  }
}

bool Picture::can_print(std::string_view text) {
  return text.find_first_not_of(kCharacters) == std::string_view::npos;
}

void Picture::print(int left, int top, std::string_view text) {
  constexpr int kDot = 2;
  for (const char character : text) {
    const std::size_t glyph = kCharacters.find(character);
    for (int dot = 0; glyph != std::string_view::npos && dot < kGlyphColumns * kGlyphRows; ++dot) {
      const int row = dot / kGlyphColumns;
      const int column = dot % kGlyphColumns;
      if (kGlyphs.at(row)[glyph * (kGlyphColumns + 1) + column] == ' ') continue;
      fill(left + column * kDot, top + row * kDot, kDot, kDot, kWhite);
    }
    left += (kGlyphColumns + 1) * kDot;
  }
}

std::string encode_png(const Picture& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = PNG_FORMAT_RGB,
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0,
                                nullptr) == 0) {
    throw SystemError("could not encode the picture: ", &image.message[0]);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace gpudist::io
