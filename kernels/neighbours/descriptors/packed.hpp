#pragma once

// Images as the tensor cores read them. Each is packed once, and serves as queries and as training
// rows alike.
//
// Every row x gets a *code* and a *base*, such that for any two rows
//     measure >= unit * (base(q) + base(t) - 2 code(q) . code(t)),
// with equality for bits and bytes. docs/exactness.md derives the bases of rounded codes. Scans
// maximise the *score* 2 code(q) . code(t) - base(t). A row that holds NaN has a base of NaN, and
// the lowest score.

#include <cstdint>

#include "kernels/runtime/resources.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cuda::descriptors {

enum class Code { bits, bytes, halves };

// A round is two tiles, shuffled so that each lane of a quad gets one *group* of consecutive rows.
inline constexpr int kTileRows = 64;
inline constexpr int kRoundRows = 128;
inline constexpr int kGroupRows = 32;
inline constexpr int kLaneRows = 16;
/// The depth of one tensor-core instruction.
inline constexpr int kStepBytes = 32;

struct Image {
  const std::uint8_t* rows = nullptr;  ///< as stored, on the device
  int count = 0;
  int first_round = 0;
};

struct RowTerms {
  double base = 0;
  double slack = 0;  ///< what the base leaves for rounding
};

/// How floats are brought into the range of float16.
struct Frame {
  double scale = 1;
  double most_slack = 0;  ///< of any row
};

/// Where a row is: in a tile, among eight rows that are interleaved in pieces of 16 bytes.
struct Place {
  Index tile = 0;
  int slot = 0;

  GPUDIST_HOST_DEVICE static Place of(const Image& image, int row) {
    const int position = row % kLaneRows;
    return {2 * (Index{image.first_round} + row / kRoundRows) + row / kLaneRows % 2,
            position / 2 * 8 + row % kRoundRows / kGroupRows * 2 + position % 2};
  }
};

struct PackedImages {
  DescriptorFormat format;
  Code code = Code::bytes;
  int steps = 0;
  int score_shift = 0;  ///< whole scores are multiplied by 2^score_shift, as far as they fit
  const Image* images = nullptr;
  std::uint8_t* tiles = nullptr;
  RowTerms* terms = nullptr;  ///< one for each row of each round, in the order of the rows
  Frame* frame = nullptr;
  double* centre = nullptr;
  /// For halves: the square root of each column's weight in the measure, or null if all are 1.
  const double* root_weights = nullptr;

  /// A tile's rows, then the negated bases as 32-bit scores.
  GPUDIST_HOST_DEVICE Index tile_bytes() const {
    return kTileRows * (Index{steps} * kStepBytes + 4);
  }

  /// A row's first piece; each next one is kPieceStride bytes on.
  static constexpr int kPieceStride = 8 * 16;
  GPUDIST_HOST_DEVICE std::uint8_t* pieces(Place place) const {
    return tiles + place.tile * tile_bytes() + Index{place.slot / 8} * 8 * steps * kStepBytes +
           place.slot % 8 * 16;
  }

  /// A tile's 64 biases lie so that a quad loads four for each lane at a time.
  GPUDIST_HOST_DEVICE std::uint32_t* bias(Place place) const {
    const int octet = place.slot / 8;
    auto* end = reinterpret_cast<std::uint32_t*>(tiles + (place.tile + 1) * tile_bytes());
    return end - kTileRows + octet / 2 * 16 + place.slot % 8 / 2 * 4 + octet % 2 * 2 +
           place.slot % 2;
  }

  GPUDIST_HOST_DEVICE RowTerms& terms_of(const Image& image, int row) const {
    return terms[Index{image.first_round} * kRoundRows + row];
  }
};

/// Fills the frame, the centre, the tiles and the terms. The frame is fitted to `sample`, rows on
/// the device; a poor fit only slows the search.
void pack(const PackedImages& packed, int image_count, Index rounds, DescriptorRows sample,
          const Stream& stream);

}  // namespace gpudist::cuda::descriptors
