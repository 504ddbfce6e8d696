#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "neighbours/levels.hpp"

namespace gpudist::cpu {

/// Four bytes of a coded row, or the bits of a score.
using Word = std::uint32_t;

/// A *tile* is the scores of this many queries against one panel of training rows.
inline constexpr Index kProductQueries = 6;
inline constexpr Index kTallestPanel = 64;

struct alignas(64) ProductTile {
  std::array<std::array<int, kTallestPanel>, kProductQueries> scores;
  std::array<std::uint64_t, kProductQueries> passed;  ///< a bit for each row
};

enum class Side { query, train };

/// The one-thread kernels of one instruction set.
struct ProductKernel {
  Index panel_height = 0;
  /// The codes of numbers that it multiplies, from the fastest to the finest.
  std::span<const Code> codes;

  /// Writes the code of a row of `type`, and returns its terms. `start` gets what a training row's
  /// products start from.
  RowTerms (*encode)(const Coding&, ScalarType type, const std::uint8_t* row, Side, Word* out,
                     Word& start);
  /// A panel holds its rows' starts, then their first words, their second words and so on, so that
  /// a lane is a row. False if no row passes its query's sieve; the tile is then unset.
  bool (*multiply)(Code, const Word* panel, MatrixView<const Word> queries, const Sieve* sieves,
                   ProductTile& tile);
  double (*distance)(const Ranking&, const std::uint8_t* query, const std::uint8_t* train);
  /// The distances of a query of `bits` set bits to a panel's rows, given their starts and their
  /// scores, under BitOrder::differing, a gain of 1 and a multiplier of 1.
  void (*divide)(const Ranking&, int bits, const Word* starts, const int* scores, double* out);
};

ProductKernel product_kernel(InstructionSet set);

}  // namespace gpudist::cpu
