// The one-thread Hamming kernel, compiled by Highway once per instruction set.
//
// Training rows are bit-sliced: a *plane* is a vector with one bit of each of up to 512 rows.
// Summing the planes at a query's set bits gives popcount(q AND t) for all those rows at two logic
// instructions a plane, a third of what XOR, popcount and add need. Jobs too small to repay the
// transposition, and the few rows that beat a query's second best, use popcount directly.

#include "neighbours/cpu/descriptors.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbours/cpu/hamming_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<std::uint64_t, kSlicedTileRows / 64>;
using Bits = hn::Vec<Words>;
constexpr Words kWords;
constexpr Index kLanes = hn::MaxLanes(kWords);
constexpr Index kTileRows = 64 * kLanes;

/// A vector at rest. Bit r of word w belongs to the tile's row 64 w + r.
struct alignas(8 * kLanes) Plane {
  std::array<std::uint64_t, kLanes> words;
};

// The planes of one round of additions are summed by a tree of this depth.
constexpr int kTreeDepth = 5;
constexpr Index kRoundPlanes = Index{1} << kTreeDepth;

/// Up to eight bytes from `offset` on, padded with zeros past the row's end.
HWY_INLINE std::uint64_t word_at(const std::uint8_t* row, Index offset, Index row_bytes) {
  std::uint64_t word = 0;
  if (offset + 8 <= row_bytes) {
    std::memcpy(&word, row + offset, 8);
  } else if (row_bytes >= 8) {
    std::memcpy(&word, row + row_bytes - 8, 8);
    word >>= 8 * (offset + 8 - row_bytes);
  } else {
    for (Index i = 0; i < row_bytes; ++i) word |= std::uint64_t{row[i]} << (8 * i);
  }
  return word;
}

HWY_INLINE int distance(const std::uint8_t* a, const std::uint8_t* b, Index row_bytes) {
#if HWY_TARGET == HWY_AVX3_DL
  __m512i counts = _mm512_setzero_si512();
  for (Index offset = 0; offset < row_bytes; offset += 64) {
    const __mmask64 present = _bzhi_u64(~0ULL, std::min<Index>(row_bytes - offset, 64));
    counts += _mm512_popcnt_epi64(_mm512_maskz_loadu_epi8(present, a + offset) ^
                                  _mm512_maskz_loadu_epi8(present, b + offset));
  }
  return static_cast<int>(hn::GetLane(hn::SumOfLanes(kWords, Bits{counts})));
#else
  int bits = 0;
  for (Index offset = 0; offset < row_bytes; offset += 8) {
    bits += __builtin_popcountll(word_at(a, offset, row_bytes) ^ word_at(b, offset, row_bytes));
  }
  return bits;
#endif
}

HWY_INLINE int count_bits(const std::uint8_t* row, Index row_bytes) {
  int bits = 0;
  for (Index offset = 0; offset < row_bytes; offset += 8) {
    bits += __builtin_popcountll(word_at(row, offset, row_bytes));
  }
  return bits;
}

void scan_directly(const HammingSearch& search, TwoNearest* nearest) {
  const auto& [query, train] = search;
  const Index rows_in_cache = divide_up(16 * kKiB, train.columns);
  for (Index first = 0; first < train.rows; first += rows_in_cache) {
    const Index last = std::min(first + rows_in_cache, train.rows);
    for (Index q = 0; q < query.rows; ++q) {
      TwoNearest best = nearest[q];
      for (Index t = first; t < last; ++t) {
        const int bits = distance(query.row(q), train.row(t), train.columns);
        // As unsigned, the -1 of a missing second neighbour is larger than any distance.
        if (static_cast<unsigned>(bits) < static_cast<unsigned>(best.distance[1])) {
          best.offer(t, bits);
        }
      }
      nearest[q] = best;
    }
  }
}

/// Transposes the 64 x 64 bit matrix in each lane of 64 planes, by swapping ever smaller blocks.
template <int kBlock = 32>
HWY_INLINE void transpose(Plane* planes) {
  const Bits low_blocks = hn::Set(kWords, ~0ULL / ((1ULL << kBlock) + 1));
  for (int first = 0; first < 64; first += 2 * kBlock) {
    for (int i = first; i < first + kBlock; ++i) {
      const Bits upper = hn::Load(kWords, planes[i].words.data());
      const Bits lower = hn::Load(kWords, planes[i + kBlock].words.data());
      const Bits change = (hn::ShiftRight<kBlock>(upper) ^ lower) & low_blocks;
      hn::Store(upper ^ hn::ShiftLeft<kBlock>(change), kWords, planes[i].words.data());
      hn::Store(lower ^ change, kWords, planes[i + kBlock].words.data());
    }
  }
  if constexpr (kBlock > 1) transpose<kBlock / 2>(planes);
}

/// Up to kTileRows training rows as planes: one per descriptor bit, then the digits of each row's
/// count of clear bits.
class Tile {
 public:
  explicit Tile(Index row_bytes) : bit_planes_(64 * divide_up(row_bytes, 8)) {
    planes_.resize(bit_planes_ + 64);
  }

  void load(BitRows rows) {
    if (rows.rows < kTileRows) std::fill(planes_.begin(), planes_.end(), Plane{});
    present_ = {};
    for (Index row = 0; row < rows.rows; ++row) {
      Plane* slot = &planes_[row % 64];
      Index clear_bits = 8 * rows.columns;
      for (Index offset = 0; offset < rows.columns; offset += 8, slot += 64) {
        const std::uint64_t word = word_at(rows.row(row), offset, rows.columns);
        slot->words[row / 64] = word;
        clear_bits -= __builtin_popcountll(word);
      }
      slot->words[row / 64] = clear_bits;
      present_.words[row / 64] |= 1ULL << (row % 64);
    }
    for (std::size_t first = 0; first < planes_.size(); first += 64) transpose(&planes_[first]);
  }

  /// Planes are addressed by their first word, which x86 scales for free.
  const std::uint64_t* words() const {
    return reinterpret_cast<const std::uint64_t*>(planes_.data());
  }
  static std::uint16_t address(Index plane) { return static_cast<std::uint16_t>(plane * kLanes); }
  /// No count of clear bits reaches the top digit.
  Index zero_plane() const { return bit_planes_ + 63; }
  Bits clear_bits_digit(int digit) const {
    return hn::Load(kWords, planes_[bit_planes_ + digit].words.data());
  }
  Bits present() const { return hn::Load(kWords, present_.words.data()); }

 private:
  Index bit_planes_;
  std::vector<Plane> planes_;
  Plane present_{};
};

/// The planes to add for each query: those at its set bits, or at its clear bits if fewer.
class PlaneLists {
 public:
  struct List {
    const std::uint16_t* begin;
    const std::uint16_t* end;
    int set_bits;
    bool inverted;
  };

  PlaneLists(BitRows queries, Index zero_plane) {
    static constexpr auto kPlanesOfByte = [] {
      std::array<std::array<std::uint16_t, 8>, 256> table{};
      for (unsigned byte = 0; byte < 256; ++byte) {
        unsigned found = 0;
        for (unsigned bit = 0; bit < 8; ++bit) {
          if ((byte >> bit & 1U) != 0) table[byte][found++] = bit * kLanes;
        }
      }
      return table;
    }();
    addresses_.resize(queries.rows * round_up(4 * queries.columns, kRoundPlanes) + 8);
    lists_.reserve(queries.rows);
    std::uint16_t* end = addresses_.data();
    for (Index q = 0; q < queries.rows; ++q) {
      const int set_bits = count_bits(queries.row(q), queries.columns);
      const bool inverted = set_bits > 4 * queries.columns;
      const std::uint16_t* begin = end;
      for (Index column = 0; column < queries.columns; ++column) {
        const unsigned byte = queries.row(q)[column] ^ (inverted ? 0xFFU : 0U);
        const std::uint16_t first = Tile::address(8 * column);
        for (int i = 0; i < 8; ++i) end[i] = kPlanesOfByte[byte][i] + first;
        end += __builtin_popcount(byte);
      }
      end = std::fill_n(end, (begin - end) & (kRoundPlanes - 1), Tile::address(zero_plane));
      lists_.push_back({begin, end, set_bits, inverted});
    }
  }

  const List& operator[](Index query) const { return lists_[query]; }

 private:
  std::vector<std::uint16_t> addresses_;
  std::vector<List> lists_;
};

/// Adds `a` and `b` to `digit` in every bit position, and returns the carries.
HWY_INLINE Bits add_with_carry(Bits& digit, Bits a, Bits b) {
#if HWY_TARGET <= HWY_AVX3
  // Each instruction overwrites an operand that is not needed again, which saves a copy.
  digit.raw = _mm512_ternarylogic_epi64(digit.raw, a.raw, b.raw, 0x96);
  return Bits{_mm512_ternarylogic_epi64(a.raw, digit.raw, b.raw, 0xB2)};
#else
  const Bits odd = a ^ b;
  const Bits carry = (a & b) | (odd & digit);
  digit = digit ^ odd;
  return carry;
#endif
}

/// Adds 2^kDepth planes to `digits`, and returns the carries out of the highest digit that it used.
template <int kDepth>
HWY_INLINE Bits add_planes(Bits* digits, const std::uint64_t* words, const std::uint16_t* list) {
  if constexpr (kDepth == 0) {
    return hn::Load(kWords, words + *list);
  } else {
    const Bits a = add_planes<kDepth - 1>(digits, words, list);
    const Bits b = add_planes<kDepth - 1>(digits, words, list + (1 << (kDepth - 1)));
    return add_with_carry(digits[kDepth - 1], a, b);
  }
}

HWY_INLINE bool is_empty(Bits rows) { return hn::AllTrue(kWords, rows == hn::Zero(kWords)); }

/// One query's closeness to each row of a tile: `constant` - distance, in binary digits.
template <int kDigits>
struct Scores {
  std::array<Bits, kDigits> digits;
  int constant;

  // With B bits a row and c the sum of the listed planes, the digits count u = B - |t| + 2c. The
  // distance is |q| + B - u, or |q| - B + u for an inverted list, where ~u is the score.
  HWY_INLINE Scores(const Tile& tile, const PlaneLists::List& list, int row_bits)
      : constant(list.set_bits + (list.inverted ? (1 << kDigits) - 1 - row_bits : row_bits)) {
#pragma GCC unroll 16
    for (int i = 0; i < kDigits; ++i) digits[i] = tile.clear_bits_digit(i);
    for (const std::uint16_t* round = list.begin; round != list.end; round += kRoundPlanes) {
      Bits carry = add_planes<kTreeDepth>(&digits[1], tile.words(), round);
#pragma GCC unroll 16
      for (int i = 1 + kTreeDepth; i < kDigits; ++i) {
        const Bits next = digits[i] & carry;
        digits[i] = digits[i] ^ carry;
        carry = next;
      }
    }
    const Bits flip = hn::Set(kWords, list.inverted ? ~0ULL : 0ULL);
#pragma GCC unroll 16
    for (int i = 0; i < kDigits; ++i) digits[i] = digits[i] ^ flip;
  }

  /// The rows nearer than `limit`, which must be this query's distance to some row.
  HWY_INLINE Bits nearer_than(int limit) const {
    const auto score = static_cast<std::uint64_t>(constant - limit);
    Bits greater = hn::Zero(kWords);
#pragma GCC unroll 16
    for (int i = 0; i < kDigits; ++i) {
      const Bits is_clear = hn::Set(kWords, (score >> i & 1U) - 1);
      greater = (digits[i] & greater) | (is_clear & (digits[i] | greater));
    }
    return greater;
  }

  /// The nearest of `rows`, with all its ties.
  HWY_INLINE Bits nearest_of(Bits rows) const {
#pragma GCC unroll 16
    for (int i = kDigits - 1; i >= 0; --i) {
      if (!is_empty(rows & digits[i])) rows = rows & digits[i];
    }
    return rows;
  }
};

/// Offers the first `most` of `rows` to a query's result, and returns the rows left over.
HWY_INLINE Bits offer_rows(Bits rows, int most, const std::uint8_t* query, BitRows train,
                           Index first_row, TwoNearest& nearest) {
  Plane left;
  hn::Store(rows, kWords, left.words.data());
  std::array<std::uint8_t, 8> lane_mask{};
  hn::StoreMaskBits(kWords, rows != hn::Zero(kWords), lane_mask.data());
  for (unsigned lanes = lane_mask[0]; lanes != 0 && most > 0; --most) {
    const Index lane = __builtin_ctz(lanes);
    std::uint64_t& word = left.words[lane];
    const Index row = first_row + 64 * lane + __builtin_ctzll(word);
    nearest.offer(row, distance(query, train.row(row), train.columns));
    word &= word - 1;
    lanes &= lanes - (word == 0 ? 1 : 0);
  }
  return hn::Load(kWords, left.words.data());
}

template <int kDigits>
void scan_sliced(const HammingSearch& search, TwoNearest* nearest) {
  // Past this many candidates in a tile, finding the best two by their digits is cheaper.
  constexpr int kFewCandidates = 4;
  const auto& [query, train] = search;
  Tile tile(train.columns);
  const PlaneLists lists(query, tile.zero_plane());
  for (Index first = 0; first < train.rows; first += kTileRows) {
    tile.load(train.slice(first, std::min(kTileRows, train.rows - first)));
    for (Index q = 0; q < query.rows; ++q) {
      const Scores<kDigits> scores(tile, lists[q], static_cast<int>(8 * train.columns));
      Bits rows = tile.present();
      if (first > 0) {
        // Earlier rows win ties, so only a strictly nearer row matters.
        rows = rows & scores.nearer_than(nearest[q].distance[1]);
        if (HWY_LIKELY(is_empty(rows))) continue;
        rows = offer_rows(rows, kFewCandidates, query.row(q), train, first, nearest[q]);
      }
      for (int rank = 0; rank < 2 && !is_empty(rows); ++rank) {
        const Bits best = scores.nearest_of(rows);
        rows = (rows ^ best) | offer_rows(best, 1, query.row(q), train, first, nearest[q]);
      }
    }
  }
}

}  // namespace

void scan(const HammingSearch& search, TwoNearest* nearest) {
  const bool repays_slicing = search.query.rows >= 8 && search.train.rows >= 128;
  const Index highest_score = 12 * search.train.columns;  // one and a half times the bits
  if (repays_slicing && highest_score < 1 << 10) return scan_sliced<10>(search, nearest);
  if (repays_slicing && highest_score < 1 << 13) return scan_sliced<13>(search, nearest);
  scan_directly(search, nearest);
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

HammingKernel hamming_kernel(InstructionSet set) { return GPUDIST_FOR_INSTRUCTION_SET(set, scan); }

}  // namespace gpudist::cpu
#endif
