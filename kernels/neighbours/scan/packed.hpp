#pragma once

// Coded rows as the tensor cores read them; neighbours/coding.hpp says what codes are. Packed rows
// serve as queries and as training rows alike.
//
// A row has a *position*. A *tile* of consecutive positions is stored a *step* of columns at a
// time, and within a step eight rows at a time are interleaved in *pieces* of 16 bytes.

#include <cstdint>

#include "neighbours/coding.hpp"

namespace gpudist::cuda::scan {

inline constexpr int kTileRows = 256;
/// The depth of one tensor-core instruction.
inline constexpr int kStepBytes = 32;
inline constexpr int kTileStepBytes = kTileRows * kStepBytes;
/// A thread selects among its share of so many rows at a time.
inline constexpr int kStripRows = 128;

/// Some stored rows on the device, and the order in which they get positions.
struct Image {
  const std::uint8_t* rows = nullptr;
  int count = 0;
  Index first_position = 0;  ///< the start of a tile
  /// Row i is row `first + i * stride % count` of `rows`, or else row `chosen[i]`.
  int first = 0;
  int stride = 1;
  const int* chosen = nullptr;

  GPUDIST_HOST_DEVICE int row_at(int i) const {
    if (chosen != nullptr) return chosen[i];
    return first + (stride == 1 ? i : static_cast<int>(Index{i} * stride % count));
  }
};

struct PackedRows {
  int steps = 0;
  std::uint8_t* codes = nullptr;
  int* biases = nullptr;
  // Any of these may be null.
  std::uint8_t* plain = nullptr;  ///< the codes again, a row at a time, for reading single rows
  RowTerms* terms = nullptr;
  float* strip_slacks = nullptr;  ///< the largest of each strip; infinite if a row is loose

  GPUDIST_HOST_DEVICE std::uint8_t* plain_row(Index position) const {
    return plain + position * steps * kStepBytes;
  }

  /// The first row's start of a step.
  GPUDIST_HOST_DEVICE std::uint8_t* step_of_tile(Index tile, int step) const {
    return codes + (tile * steps + step) * kTileStepBytes;
  }

  GPUDIST_HOST_DEVICE std::uint8_t* piece(Index position, int index) const {
    const auto row = static_cast<int>(position % kTileRows);
    return step_of_tile(position / kTileRows, index / 2) + row / 8 * 8 * kStepBytes +
           (index % 2 * 8 + row % 8) * 16;
  }

  /// Each 16 lie so that a lane of a quad loads its four at once.
  GPUDIST_HOST_DEVICE int& bias(Index position) const {
    const auto row = static_cast<int>(position % 16);
    return biases[position - row + row % 8 / 2 * 4 + row / 8 * 2 + row % 2];
  }
};

struct PackTask {
  Coding coding;  ///< with its arrays on the device
  ScalarType type = ScalarType::uint8;
  PackedRows packed;
  Index positions = 0;
  Image only;
  const Image* images = nullptr;  ///< on the device, in place of the only one
  int image_count = 0;
  /// Such rows may get a stretch, and the base NaN if all training rows are equally far from them.
  bool are_only_queries = false;
};

}  // namespace gpudist::cuda::scan
