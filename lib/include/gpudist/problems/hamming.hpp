#pragma once

#include <cstdint>

#include "gpudist/core/types.hpp"
#include "gpudist/problems/hamming.hpp"

namespace gpudist {

/// Packed bits, one descriptor a row; `columns` counts bytes.
using BitRows = MatrixView<const std::uint8_t>;

/// Keeps a distance, with a few position bits below it, inside the kernels' 32-bit scores.
inline constexpr Index kMaxDescriptorBytes = kMiB;

/// For each query, find the two training rows that differ from it in the fewest bits.
struct HammingSearch {
  BitRows query;
  BitRows train;
};

/// Throws InputError unless both sets have rows of one size.
void validate_equal_widths(Index query_bytes, Index train_bytes);

/// Throws InputError unless bit descriptors of these widths can be compared.
void validate_widths(Index query_bytes, Index train_bytes);

/// Throws InputError unless both matrices exist, and there is room for `results` answers.
void validate_rows(BitRows query, BitRows train, Index results);

/// Throws InputError unless the search is well formed and has room for `results` answers.
void validate(const HammingSearch& search, Index results);

}  // namespace gpudist
