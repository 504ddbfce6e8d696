#include "io/picture.hpp"

#include <freetype/freetype.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <locale>
#include <memory>

#include "gpudist/core/error.hpp"

// The font is built in, so that pictures look the same on a machine without any.
asm(".pushsection .rodata\n"
    "gpudist_font: .incbin \"" GPUDIST_FONT
    "\"\n"
    "gpudist_font_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const FT_Byte gpudist_font[],
    gpudist_font_end[];  // NOLINT

namespace gpudist::io {
namespace {

void check(FT_Error error) {
  if (error != 0) throw SystemError("could not draw the picture's text: FreeType's error ", error);
}

/// Up to the first byte that is not UTF-8.
std::u32string letters_of(const std::string& text) {
  const std::u8string bytes(text.begin(), text.end());
  std::u32string letters(bytes.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char32_t* end = nullptr;
  std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .in(state, bytes.data(), bytes.data() + bytes.size(), read, letters.data(),
          letters.data() + letters.size(), end);
  return {letters.data(), end};
}

void blend(Picture& picture, const FT_Bitmap& glyph, int left, int top, int grey) {
  for (int y = std::max(top, 0); y < std::min(top + static_cast<int>(glyph.rows), picture.height);
       ++y) {
    for (int x = std::max(left, 0);
         x < std::min(left + static_cast<int>(glyph.width), picture.width); ++x) {
      const int cover = glyph.buffer[(y - top) * glyph.pitch + x - left];
      for (std::uint8_t& channel : picture.at(x, y))
        channel = static_cast<std::uint8_t>(channel + (grey - channel) * cover / 255);
    }
  }
}

}  // namespace

void Picture::fill(int left, int top, int columns, int rows, Colour colour) {
  for (int y = top; y < std::min(top + rows, height); ++y) {
    for (int x = left; x < std::min(left + columns, width); ++x) at(x, y) = colour;
  }
}

void Picture::line(double from_x, double from_y, double to_x, double to_y, Colour colour) {
  const int steps = 1 + static_cast<int>(std::hypot(to_x - from_x, to_y - from_y));
  for (int step = 0; step <= steps; ++step) {
    const double x = std::lerp(from_x, to_x, static_cast<double>(step) / steps);
    const double y = std::lerp(from_y, to_y, static_cast<double>(step) / steps);
    for (int corner = 0; corner < 4; ++corner) {
      const int column = static_cast<int>(x) + corner % 2;
      const int row = static_cast<int>(y) + corner / 2;
      const double cover = (1 - std::abs(x - column)) * (1 - std::abs(y - row));
      Colour& pixel = at(column, row);
      std::ranges::transform(pixel, colour, pixel.begin(), [&](double old, double own) {
        return static_cast<std::uint8_t>(std::lerp(old, own, cover));
      });
    }
  }
}

void Picture::print(int left, int baseline, const std::string& text) {
  FT_Library library = nullptr;
  check(FT_Init_FreeType(&library));
  const std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> owner(library,
                                                                           FT_Done_FreeType);
  FT_Face face = nullptr;
  check(FT_New_Memory_Face(library, gpudist_font, gpudist_font_end - gpudist_font, 0, &face));
  check(FT_Set_Pixel_Sizes(face, 0, kLineHeight * 3 / 4));
  const std::u32string letters = letters_of(text);
  for (const auto& [across, down] : {std::pair(-1, -1), {1, -1}, {-1, 1}, {1, 1}, {0, 0}}) {
    int x = left + across;
    for (const char32_t letter : letters) {
      check(FT_Load_Char(face, letter, FT_LOAD_RENDER | FT_LOAD_NO_HINTING));
      const FT_GlyphSlotRec& glyph = *face->glyph;
      blend(*this, glyph.bitmap, x + glyph.bitmap_left, baseline + down - glyph.bitmap_top,
            across == 0 ? 255 : 0);
      x += static_cast<int>((glyph.advance.x + 32) / 64);
    }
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
