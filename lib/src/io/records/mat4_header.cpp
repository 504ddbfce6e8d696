#include "io/records/mat4_header.hpp"

#include <array>
#include <cctype>
#include <cstdint>
#include <cstring>

namespace gpudist::io {

std::optional<Mat4Header> read_mat4_header(const InputFile& file, Index offset) {
  using enum ScalarType;
  constexpr std::array kTypes{float64, float32, int32, int16, uint16, uint8};
  constexpr std::uint32_t kLongestName = 256;
  std::array<std::uint32_t, 5> words{};
  const std::string bytes = file.bytes(offset, sizeof words + kLongestName);
  if (bytes.size() < sizeof words) return std::nullopt;
  std::memcpy(words.data(), bytes.data(), sizeof words);
  // The first word's decimal digits are the byte order, 0, the type and the kind.
  const bool is_big_endian = words[0] >= 1000;
  if (is_big_endian) {
    for (std::uint32_t& word : words) word = __builtin_bswap32(word);
    words[0] -= 1000;
  }
  const auto [code, rows, columns, is_complex, name_bytes] = words;
  if (code / 10 >= kTypes.size() || code % 10 > 2 || is_complex > 1 || name_bytes < 2 ||
      name_bytes > bytes.size() - sizeof words) {
    return std::nullopt;
  }
  const std::string name = bytes.substr(sizeof words, name_bytes);
  if (std::isalpha(static_cast<unsigned char>(name[0])) == 0 || name.back() != '\0') {
    return std::nullopt;
  }
  return Mat4Header{.name = name.substr(0, name.find('\0')),
                    .kind = static_cast<Mat4Header::Kind>(code % 10),
                    .stored_type = kTypes.at(code / 10),
                    .rows = rows,
                    .columns = columns,
                    .is_complex = is_complex != 0,
                    .is_big_endian = is_big_endian,
                    .data_offset = offset + static_cast<Index>(sizeof words) + name_bytes};
}

}  // namespace gpudist::io
