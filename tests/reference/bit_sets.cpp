#include "reference/bit_sets.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

namespace gpudist::test {

void BitSet::fill_row(std::int64_t row, std::uint8_t value) {
  std::fill_n(&bytes[row * row_bytes], row_bytes, value);
}

void BitSet::set_leading_bits(std::int64_t row, int bits) {
  fill_row(row, 0);
  for (int bit = 0; bit < bits; ++bit) bytes[row * row_bytes + bit / 8] |= 1U << (bit % 8);
}

BitSet random_bits(std::int64_t rows, std::int64_t row_bytes, Texture texture,
                   std::mt19937& random) {
  BitSet set{rows, row_bytes};
  for (std::uint8_t& byte : set.bytes) {
    const auto bits = random();
    const auto rare = bits & bits >> 8 & bits >> 16 & bits >> 24;
    byte = texture == Texture::sparse ? rare : texture == Texture::dense ? ~rare : bits;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    if (texture == Texture::duplicated && row > 0 && random() % 16 != 0) {
      std::copy_n(&set.bytes[random() % row * row_bytes], row_bytes, &set.bytes[row * row_bytes]);
    } else if (texture == Texture::extreme) {
      set.fill_row(row, random() % 2 == 0 ? 0x00 : 0xFF);
      set.bytes[row * row_bytes + random() % row_bytes] ^= random() % 2;
    }
  }
  return set;
}

Answer naive_answer(const BitSet& query, std::int64_t row, const BitSet& train) {
  static const auto kBitsInByte = [] {
    std::array<int, 256> table{};
    for (unsigned byte = 0; byte < 256; ++byte) {
      table.at(byte) = static_cast<int>(std::bitset<8>(byte).count());
    }
    return table;
  }();
  std::vector<std::pair<std::int64_t, std::int64_t>> ranked(train.rows);
  for (std::int64_t other = 0; other < train.rows; ++other) {
    std::int64_t distance = 0;
    for (std::int64_t i = 0; i < train.row_bytes; ++i) {
      distance += kBitsInByte[query.bytes[row * query.row_bytes + i] ^
                              train.bytes[other * train.row_bytes + i]];
    }
    ranked[other] = {distance, other};
  }
  std::partial_sort(ranked.begin(), ranked.begin() + std::min<std::int64_t>(2, train.rows),
                    ranked.end());
  ranked.resize(2, {-1, -1});
  return {ranked[0].second, ranked[1].second, ranked[0].first, ranked[1].first};
}

std::vector<Answer> naive_answers(const BitSet& query, const BitSet& train) {
  std::vector<Answer> answers(query.rows);
  for (std::int64_t row = 0; row < query.rows; ++row) {
    answers[row] = naive_answer(query, row, train);
  }
  return answers;
}

}  // namespace gpudist::test
