// The one-thread kernel for L2 and dot, compiled by Highway once per instruction set.
//
// A *tile* is the scores of a few queries against one panel, summed in registers as in a matrix
// product. The rare scores above a query's bar go to its shortlist.

#include "neighbours/cpu/panels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "neighbours/cpu/shortlist.hpp"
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
constexpr Index kTileQueries = 6;
constexpr Index kLanes = hn::MaxLanes(Tag<Word>());
constexpr Index kVectors = kLanes == 16 ? 4 : 2;
constexpr Index kHeight = kVectors * kLanes;
// While a panel stays in the first cache, a group of queries passes it from the second.
constexpr Index kGroupBytes = 128 * kKiB;

template <class Score>
using Tile = std::array<std::array<Score, kHeight>, kTileQueries>;

template <class Score>
HWY_INLINE Vector<Score> load(const Word* words) {
  return hn::BitCast(Tag<Score>(), hn::Load(Tag<Word>(), words));
}

HWY_INLINE void multiply_add(Vector<float>& sum, Vector<float> train, Vector<float> query) {
  sum = hn::MulAdd(train, query, sum);
}

// These are assembly because, with Highway's flags, GCC may choose a form of vpdpbusd that some
// AVX-512 processors lack, and because with intrinsics it copies every sum between registers.
#if HWY_TARGET == HWY_AVX3_DL
HWY_INLINE void multiply_add(Vector<int>& sum, Vector<int> train, Vector<int> query) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(train.raw), "v"(query.raw));
}
#elif HWY_TARGET <= HWY_AVX2
HWY_INLINE void multiply_add(Vector<int>& sum, Vector<int> train, Vector<int> query) {
  Vector<int> product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(product.raw)
      : "v"(train.raw), "v"(query.raw));
}
#endif

/// Fills `tile`, and returns a bit for each query with a score above its bar.
template <class Score>
HWY_NOINLINE unsigned multiply(const Panels& panels, Index panel, MatrixView<const Word> queries,
                               const Shortlist<Score>* lists, Tile<Score>& tile) {
  constexpr Tag<Score> kScores;
  Vector<Score> sums[kTileQueries][kVectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 24
  for (Index i = 0; i < kTileQueries * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = load<Score>(panels.starts(panel) + i % kVectors * kLanes);
  }
  const Word* train = panels.operands(panel);
  Index word = 0;
  do {
    Vector<Score> rows[kVectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (Index v = 0; v < kVectors; ++v) rows[v] = load<Score>(train + v * kLanes);
#pragma GCC unroll 6
    for (Index q = 0; q < kTileQueries; ++q) {
      const Vector<Score> query = hn::Set(kScores, std::bit_cast<Score>(queries.row(q)[word]));
#pragma GCC unroll 4
      for (Index v = 0; v < kVectors; ++v) multiply_add(sums[q][v], rows[v], query);
    }
    train += kHeight;
  } while (++word < queries.columns);

  unsigned above = 0;
#pragma GCC unroll 6
  for (Index q = 0; q < kTileQueries; ++q) {
    Vector<Score> highest = sums[q][0];
#pragma GCC unroll 4
    for (Index v = 0; v < kVectors; ++v) {
      hn::Store(sums[q][v], kScores, &tile[q][v * kLanes]);
      if (v > 0) highest = hn::Max(highest, sums[q][v]);
    }
    above |= (hn::AllFalse(kScores, highest > hn::Set(kScores, lists[q].bar())) ? 0U : 1U) << q;
  }
  return above;
}

/// A bit for each row of a panel that scores above `bar`.
template <class Score>
HWY_INLINE std::uint64_t rows_above(const std::array<Score, kHeight>& scores, Score bar) {
  constexpr Tag<Score> kScores;
  std::uint64_t rows = 0;
  for (Index first = 0; first < kHeight; first += kLanes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(kScores, hn::Load(kScores, &scores[first]) > hn::Set(kScores, bar),
                      reinterpret_cast<std::uint8_t*>(&bits));
    rows |= bits << first;
  }
  return rows;
}

/// Consecutive queries, coded and padded to whole tiles, with their shortlists.
template <class Score>
class Group {
 public:
  Group(const ProductScan& scan, Index first_query, Index queries)
      : scan_(scan),
        first_query_(first_query),
        queries_(queries),
        words_(scan.panels.coding().words()),
        coded_(round_up(queries, kTileQueries) * words_) {
    lists_.reserve(round_up(queries, kTileQueries));
    for (Index q = 0; q < queries; ++q) {
      const RowTerms terms = scan.panels.coding().encode(scan.queries.row(first_query + q),
                                                         Side::query, &coded_[q * words_]);
      lists_.emplace_back(std::bit_cast<Score>(terms.slack));
    }
    lists_.resize(round_up(queries, kTileQueries), Shortlist<Score>(0));
  }

  void scan(Index panel) {
    const Index first = std::max<Index>(scan_.first_row - panel * kHeight, 0);
    const Index end = std::min(scan_.end_row - panel * kHeight, kHeight);
    const std::uint64_t present = ~std::uint64_t{0} >> (64 - (end - first)) << first;
    alignas(64) Tile<Score> tile;
    for (Index q = 0; q < queries_; q += kTileQueries) {
      unsigned above = multiply(scan_.panels, panel, {&coded_[q * words_], kTileQueries, words_},
                                &lists_[q], tile);
      for (; above != 0; above &= above - 1) {
        const int i = __builtin_ctz(above);
        if (q + i < queries_) shortlist(q + i, panel, tile[i], present);
      }
    }
  }

  void settle() {
    for (Index q = 0; q < queries_; ++q) lists_[q].settle(evaluator(q));
  }

 private:
  auto evaluator(Index query) const {
    return [this, query](Index row) { scan_.evaluate(first_query_ + query, row); };
  }

  void shortlist(Index query, Index panel, const std::array<Score, kHeight>& scores,
                 std::uint64_t rows) {
    Shortlist<Score>& list = lists_[query];
    for (rows &= rows_above(scores, list.bar()); rows != 0; rows &= rows - 1) {
      const int lane = __builtin_ctzll(rows);
      if (scores[lane] <= list.bar()) continue;
      list.add(panel * kHeight + lane, scores[lane],
               std::bit_cast<Score>(scan_.panels.slacks(panel)[lane]), evaluator(query));
    }
  }

  const ProductScan& scan_;
  Index first_query_;
  Index queries_;
  Index words_;
  std::vector<Word> coded_;
  std::vector<Shortlist<Score>> lists_;
};

template <class Score>
void scan_groups(const ProductScan& scan) {
  const Index query_bytes =
      scan.panels.coding().words() * kBytesOf<Word> + kBytesOf<Shortlist<Score>>;
  // However wide the rows, several tiles share each fetch of a panel.
  const Index step = round_up(std::max(kGroupBytes / query_bytes, 8 * kTileQueries), kTileQueries);
  for (Index first = 0; first < scan.queries.rows; first += step) {
    Group<Score> group(scan, first, std::min(step, scan.queries.rows - first));
    for (Index panel = scan.first_row / kHeight; panel * kHeight < scan.end_row; ++panel) {
      group.scan(panel);
    }
    group.settle();
  }
}

void scan_products(const ProductScan& scan) {
  if (scan.first_row == scan.end_row) return;
#if HWY_TARGET <= HWY_AVX2
  if (scan.panels.coding().operands() != Operands::floats) return scan_groups<int>(scan);
#endif
  scan_groups<float>(scan);
}

}  // namespace

ProductKernel products() { return {kHeight, scan_products}; }

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

ProductKernel product_kernel(InstructionSet set) {
  return GPUDIST_FOR_INSTRUCTION_SET(set, products)();
}

}  // namespace gpudist::cpu
#endif
