#pragma once

// Test descriptors, and the answers for them by the definitions, with no code of the product's.

#include <array>
#include <cstdint>
#include <random>
#include <vector>

namespace gpudist::test {

struct BitSet {
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(rows * row_bytes);

  void fill_row(std::int64_t row, std::uint8_t value);
  /// Makes a row's first `bits` bits ones, and the rest zeros.
  void set_leading_bits(std::int64_t row, int bits);
};

enum class Texture {
  uniform,
  duplicated,  ///< a few distinct rows, so that most distances tie
  sparse,
  dense,
  extreme  ///< rows of all zeros or all ones, give or take a bit
};

inline constexpr std::array kTextures{Texture::uniform, Texture::duplicated, Texture::sparse,
                                      Texture::dense, Texture::extreme};

BitSet random_bits(std::int64_t rows, std::int64_t row_bytes, Texture texture,
                   std::mt19937& random);

/// Best index, second index, best distance, second distance; -1 for none.
using Answer = std::array<std::int64_t, 4>;

Answer naive_answer(const BitSet& query, std::int64_t row, const BitSet& train);
std::vector<Answer> naive_answers(const BitSet& query, const BitSet& train);

}  // namespace gpudist::test
