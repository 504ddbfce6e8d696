// Compiled by Highway once per instruction set, with no product fused unless it says so. A tile is
// summed in registers, as in a matrix product.

#include "neighbours/cpu/product_kernel.hpp"

#include <cstring>

#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbours/cpu/product_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 16>;
template <class T>
using Vector = hn::Vec<Tag<T>>;

// A tile, one word of a panel and one of a query fill the 32 or 16 vector registers.
constexpr Index kLanes = hn::MaxLanes(Tag<Word>());
constexpr Index kVectors = kLanes == 16 ? 4 : 2;
constexpr Index kHeight = kVectors * kLanes;

#if HWY_TARGET == HWY_AVX3_DL
constexpr std::array kCodes{Code::bytes, Code::shorts, Code::floats};
#elif HWY_TARGET <= HWY_AVX2
constexpr std::array kCodes{Code::shorts, Code::floats};
#else
constexpr std::array kCodes{Code::floats};
#endif

// Without a population count of words, bytes are counted, and added up after a run of words.
constexpr bool kCountsBytes = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;
constexpr Index kRunWords = 255 / 8;

template <class Score>
HWY_INLINE Vector<Score> load(const Word* words) {
  return hn::BitCast(Tag<Score>(), hn::Load(Tag<Word>(), words));
}

// The integers' instructions are assembly because, with Highway's flags, GCC may choose a form that
// some AVX-512 processors lack, and because with intrinsics it copies every sum between registers.
template <Code kCode, class V>
HWY_INLINE void multiply_add(V& sum, V train, V query) {
  if constexpr (kCode == Code::floats) {
    sum = hn::MulAdd(train, query, sum);
  } else if constexpr (kCode == Code::bits) {
    const hn::Repartition<std::conditional_t<kCountsBytes, std::uint8_t, Word>, Tag<int>> parts;
    sum = sum + hn::BitCast(Tag<int>(), hn::PopulationCount(hn::BitCast(parts, train & query)));
  } else {
#if HWY_TARGET == HWY_AVX3_DL
    if (kCode == Code::bytes)
      asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(train.raw), "v"(query.raw));
    if (kCode == Code::shorts)
      asm("vpdpwssd %1, %2, %0" : "+v"(sum.raw) : "v"(train.raw), "v"(query.raw));
#elif HWY_TARGET <= HWY_AVX2
    V product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(product.raw)
        : "v"(train.raw), "v"(query.raw));
#endif
  }
}

template <class Score>
using Sums = Vector<Score>[kProductQueries][kVectors];  // NOLINT(modernize-avoid-c-arrays)

template <Code kCode, class Score>
HWY_INLINE void add_words(const Word* panel, MatrixView<const Word> queries, Index word, Index end,
                          Sums<Score>& sums) {
  const Word* train = panel + (1 + word) * kHeight;
  do {
    Vector<Score> rows[kVectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (Index v = 0; v < kVectors; ++v) rows[v] = load<Score>(train + v * kLanes);
#pragma GCC unroll 6
    for (Index q = 0; q < kProductQueries; ++q) {
      const auto query = hn::Set(Tag<Score>(), std::bit_cast<Score>(queries.row(q)[word]));
#pragma GCC unroll 4
      for (Index v = 0; v < kVectors; ++v) multiply_add<kCode>(sums[q][v], rows[v], query);
    }
    train += kHeight;
  } while (++word < end);
}

HWY_INLINE void count_shared_bits(const Word* panel, MatrixView<const Word> queries,
                                  Sums<int>& sums) {
  if constexpr (kCountsBytes) {
    for (Index word = 0; word < queries.columns; word += kRunWords) {
      Sums<int> bytes = {};
      add_words<Code::bits, int>(panel, queries, word, std::min(word + kRunWords, queries.columns),
                                 bytes);
#pragma GCC unroll 24
      for (Index i = 0; i < kProductQueries * kVectors; ++i) {
        const Vector<int> even = hn::Set(Tag<int>(), 0x00FF00FF);
        const Vector<int> counts = bytes[i / kVectors][i % kVectors];
        const Vector<int> two = (counts & even) + (hn::ShiftRight<8>(counts) & even);
        sums[i / kVectors][i % kVectors] += hn::ShiftRight<16>(two + hn::ShiftLeft<16>(two));
      }
    }
  } else {
    add_words<Code::bits, int>(panel, queries, 0, queries.columns, sums);
  }
}

template <Code kCode>
HWY_NOINLINE bool multiply_as(const Word* panel, MatrixView<const Word> queries,
                              const Sieve* sieves, ProductTile& tile) {
  using Score = std::conditional_t<kCode == Code::floats, float, int>;
  constexpr Tag<Score> kScores;
  Sums<Score> sums;
#pragma GCC unroll 24
  for (Index i = 0; i < kProductQueries * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] =
        kCode == Code::bits ? hn::Zero(kScores) : load<Score>(panel + i % kVectors * kLanes);
  }
  if constexpr (kCode == Code::bits) {
    count_shared_bits(panel, queries, sums);
  } else {
    add_words<kCode, Score>(panel, queries, 0, queries.columns, sums);
  }

  unsigned passing = 0;
#pragma GCC unroll 6
  for (Index q = 0; q < kProductQueries; ++q) {
    Vector<Score> highest;
#pragma GCC unroll 4
    for (Index v = 0; v < kVectors; ++v) {
      Vector<Score> score = sums[q][v];
      if constexpr (kCode == Code::bits)
        score = score * hn::Set(kScores, sieves[q].multiplier) + load<int>(panel + v * kLanes);
      hn::Store(hn::BitCast(Tag<int>(), score), Tag<int>(), &tile.scores[q][v * kLanes]);
      highest = v == 0 ? score : hn::Max(highest, score);
    }
    const auto fails = highest < hn::Set(kScores, std::bit_cast<Score>(sieves[q].bar));
    passing |= (hn::AllTrue(kScores, fails) ? 0U : 1U) << q;
  }
  if (passing == 0) return false;
  for (tile.passed = {}; passing != 0; passing &= passing - 1) {
    const int q = std::countr_zero(passing);
    const Vector<Score> bar = hn::Set(kScores, std::bit_cast<Score>(sieves[q].bar));
    for (Index first = 0; first < kHeight; first += kLanes) {
      const auto score = hn::BitCast(kScores, hn::Load(Tag<int>(), &tile.scores[q][first]));
      std::uint64_t bits = 0;
      hn::StoreMaskBits(kScores, hn::Not(score < bar), reinterpret_cast<std::uint8_t*>(&bits));
      tile.passed[q] |= bits << first;
    }
  }
  return true;
}

bool multiply(Code code, const Word* panel, MatrixView<const Word> queries, const Sieve* sieves,
              ProductTile& tile) {
  if (code == Code::bits) return multiply_as<Code::bits>(panel, queries, sieves, tile);
  if constexpr (kCodes[0] == Code::bytes) {
    if (code == Code::bytes) return multiply_as<Code::bytes>(panel, queries, sieves, tile);
  }
  if constexpr (kCodes[0] != Code::floats) {
    if (code == Code::shorts) return multiply_as<Code::shorts>(panel, queries, sieves, tile);
  }
  return multiply_as<Code::floats>(panel, queries, sieves, tile);
}

/// Rows are coded in pieces that stay in the first-level cache.
constexpr Index kPieceColumns = 256;
using Piece = std::array<double, kPieceColumns>;

/// Hands over a row's values in the frame.
template <class Use>
HWY_INLINE void for_each_piece_of(const Coding& coding, ScalarType type, const std::uint8_t* row,
                                  double stretch, Use use) {
  Piece values;
  const double scale = coding.scale * stretch;
  for (Index first = 0; first < coding.columns; first += kPieceColumns) {
    const Index count = std::min(kPieceColumns, coding.columns - first);
    with_element_type(type, [&]<class T>(T /*type*/) HWY_ATTR {
      const T* stored = reinterpret_cast<const T*>(row) + first;
      for (Index i = 0; i < count; ++i)
        values[i] = (static_cast<double>(stored[i]) - coding.centre[first + i]) * scale;
    });
    for (Index i = 0; i < count && coding.root_weights != nullptr; ++i) {
      const double root = coding.root_weights[first + i];
      values[i] = root > 0 ? values[i] * root : 0;
    }
    use(first, count, values);
  }
}

double stretch_of(const Coding& coding, ScalarType type, const std::uint8_t* row) {
  double largest = 0;
  double squares = 0;
  for_each_piece_of(coding, type, row, 1, [&](Index, Index count, const Piece& values) HWY_ATTR {
#pragma omp simd reduction(+ : squares) reduction(max : largest)
    for (Index i = 0; i < count; ++i) {
      largest = std::max(largest, std::abs(values[i]));
      squares += values[i] * values[i];
    }
  });
  return coding.stretch_for(largest, squares);
}

template <Code kCode>
void round_piece(const Coding coding, const Piece& values, Index count, std::uint8_t* out,
                 RowSums& sums) {
  std::array<CodeElement<kCode>, kPieceColumns> codes;
  double squares = 0;
  double error_squares = 0;
  double excess = 0;
  double total = 0;
#pragma omp simd reduction(+ : squares, error_squares, excess, total)
  for (Index i = 0; i < count; ++i) {
    codes[i] = coding.round<kCode>(values[i], squares, error_squares, excess, total);
  }
  std::memcpy(out, codes.data(), count * sizeof(codes[0]));
  sums = {sums.squares + squares, sums.error_squares + error_squares, sums.excess + excess,
          sums.total + total};
}

RowTerms encode(const Coding& coding, ScalarType type, const std::uint8_t* row, Side side,
                Word* out, Word& start) {
  const Index size = bytes_of(coding.code);
  const Index words = divide_up(coding.columns * size, kBytesOf<Word>);
  auto* bytes = reinterpret_cast<std::uint8_t*>(out);
  out[words - 1] = 0;
  RowTerms terms;
  if (coding.code == Code::bits) {
    std::memcpy(out, row, coding.columns);
    int count = 0;
    for (Index i = 0; i < words; ++i) count += __builtin_popcount(out[i]);
    terms = coding.terms_of_bits(count);
  } else {
    const double stretch =
        side == Side::query && coding.stretches() ? stretch_of(coding, type, row) : 1;
    const auto round = coding.code == Code::bytes    ? round_piece<Code::bytes>
                       : coding.code == Code::shorts ? round_piece<Code::shorts>
                                                     : round_piece<Code::floats>;
    RowSums sums;
    for_each_piece_of(coding, type, row, stretch,
                      [&](Index first, Index count, const Piece& values) {
                        round(coding, values, count, bytes + first * size, sums);
                      });
    if (coding.is_too_long(sums)) std::fill_n(out, words, 0);
    terms = coding.terms_of(sums);
    terms.stretch = stretch;
  }
  start = coding.bias_of(terms);
  if (coding.code != Code::bytes) return terms;
  // The instruction takes one side unsigned. Queries are moved up, and the start makes up for it.
  int total = 0;
  for (Index i = 0; i < coding.columns; ++i) total += static_cast<std::int8_t>(bytes[i]);
  start -= 128 * total;
  for (Index i = 0; i < words && side == Side::query; ++i) out[i] ^= 0x80808080;
  return terms;
}

template <class T>
HWY_INLINE Vector<double> load_widened(const T* values) {
  const auto stored = hn::LoadU(hn::Rebind<T, Tag<double>>(), values);
  if constexpr (std::is_same_v<T, double>) {
    return stored;
  } else {
    return hn::PromoteTo(Tag<double>(), stored);
  }
}

/// Vectors hold the partial sums of measure().
template <class T, Metric kMetric, bool kWeighted>
double measure_as(const Ranking& ranking, const T* a, const T* b) {
  constexpr Index kWidth = hn::MaxLanes(Tag<double>());
  Vector<double> vectors[kPartialSums / kWidth];  // NOLINT(modernize-avoid-c-arrays)
  for (auto& vector : vectors) vector = hn::Zero(Tag<double>());
  Index done = 0;
  while (done + kPartialSums <= ranking.format.columns) {
#pragma GCC unroll 8
    for (auto& vector : vectors) {
      const Vector<double> x = load_widened(a + done);
      const Vector<double> y = load_widened(b + done);
      Vector<double> term = kMetric == Metric::dot ? hn::Neg(x * y) : (x - y) * (x - y);
      if constexpr (kWeighted) term = term * load_widened(ranking.weights + done);
      vector = vector + term;
      done += kWidth;
    }
  }
  std::array<double, kPartialSums> sums;
  for (Index i = 0; i < kPartialSums; i += kWidth)
    hn::StoreU(vectors[i / kWidth], Tag<double>(), &sums[i]);
  for (Index i = done; i < ranking.format.columns; ++i)
    sums[i - done] += ranking.term(i, a[i], b[i]);
  return measure_tree(sums);
}

double distance(const Ranking& ranking, const std::uint8_t* query, const std::uint8_t* train) {
  if (ranking.format.metric == Metric::hamming) {
    int differing = 0;
    int shared = 0;
    const auto count = [&](Index first, Index bytes) HWY_ATTR {
      std::uint64_t x = 0;
      std::uint64_t y = 0;
      std::memcpy(&x, query + first, bytes);
      std::memcpy(&y, train + first, bytes);
      differing += __builtin_popcountll(x ^ y);
      shared += __builtin_popcountll(x & y);
    };
    Index done = 0;
    for (; done + 8 <= ranking.format.columns; done += 8) count(done, 8);
    count(done, ranking.format.columns - done);
    return ranking.ratio(differing, shared, static_cast<double>(ranking.bits));
  }
  const bool is_dot = ranking.format.metric == Metric::dot;
  return with_element_type(ranking.format.type, [&]<class T>(T /*type*/) HWY_ATTR {
    const auto* a = reinterpret_cast<const T*>(query);
    const auto* b = reinterpret_cast<const T*>(train);
    if constexpr (std::is_floating_point_v<T>) {
      const auto sum =
          ranking.weights != nullptr
              ? (is_dot ? measure_as<T, Metric::dot, true> : measure_as<T, Metric::l2, true>)
              : (is_dot ? measure_as<T, Metric::dot, false> : measure_as<T, Metric::l2, false>);
      return ranking.distance(sum(ranking, a, b), a, b);
    } else {
      return is_dot ? measure(Metric::dot, a, b, ranking.format.columns)
                    : measure(Metric::l2, a, b, ranking.format.columns);
    }
  });
}

void divide(const Ranking& ranking, int bits, const Word* starts, const int* scores, double* out) {
  const metrics::BitRatio ratio = ranking.ratio;
  const auto all = static_cast<double>(ranking.bits);
#pragma omp simd
  for (Index i = 0; i < kHeight; ++i) {
    const int shared = scores[i] - static_cast<int>(starts[i]);
    out[i] = ratio(bits - scores[i] - shared, shared, all);
  }
}

}  // namespace

ProductKernel products() { return {kHeight, kCodes, encode, multiply, distance, divide}; }

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

ProductKernel product_kernel(InstructionSet set) {
  return GPUDIST_FOR_INSTRUCTION_SET(set, products)();
}

}  // namespace gpudist::cpu
#endif
