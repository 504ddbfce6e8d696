#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "core/pair_list.hpp"
#include "core/two_view.hpp"

namespace gpudist {

/// What ranks neighbours. The *measure* of two rows is a double, and the smallest is the nearest.
enum class Metric {
  hamming,  ///< the number of differing bits, of rows of uint8
  l2,       ///< the squared Euclidean distance
  dot       ///< the negated inner product
};

/// Rows of uint8, int8, float16, float32 or float64, and how they are compared.
struct DescriptorFormat {
  Metric metric = Metric::l2;
  ScalarType type = ScalarType::uint8;
  Index columns = 0;

  constexpr Index row_bytes() const { return columns * bytes_of(type); }
};

// Within these limits no measure overflows.
inline constexpr Index kMaxDescriptorColumns = kMiB;
inline constexpr double kMaxDescriptorMagnitude = 1e150;

constexpr bool is_descriptor_type(ScalarType type) {
  return type == ScalarType::uint8 || type == ScalarType::int8 || is_float(type);
}

/// Descriptors of some format, aligned for its type; `columns` counts bytes.
using DescriptorRows = MatrixView<const std::uint8_t>;

/// For each query, find the two training rows of the smallest measure. No value is NaN or larger
/// in magnitude than kMaxDescriptorMagnitude.
struct DescriptorSearch {
  DescriptorFormat format;
  DescriptorRows query;
  DescriptorRows train;
};

/// Asks for a search's neighbours to be merged into a result, with its training rows numbered from
/// `first_row`.
struct Merged {
  Index first_row = 0;
};

/// Throws InputError unless rows of this format can be compared.
void validate(const DescriptorFormat& format);

/// Throws InputError unless the search is well formed and has room for `results` answers.
void validate(const DescriptorSearch& search, Index results);

/// Throws InputError unless `offsets` cuts `rows` into images of this format, as `hold` needs.
void validate_images(const DescriptorFormat& format, std::span<const Index> offsets,
                     DescriptorRows rows);

/// Throws InputError unless every pair is of two of `images` images.
void validate_pairs(std::span<const ImagePair> pairs, Index images);

struct Match {
  std::array<std::int32_t, 2> rows{};  ///< within image a, then within image b
  double measure = 0;
};

/// One pair's result. Both lists are in the order of the queries.
struct MatchedPair {
  ImagePair images;
  std::span<const Match> matches;
  std::span<const Match> rejected;  ///< by verification
  TwoView two_view;
};

/// The matches of some consecutive pairs. Those of a verified pair start with its inliers.
struct PairMatches {
  Index first_pair = 0;
  std::span<const Index> offsets;  ///< pairs + 1 positions in `matches`, from 0
  std::span<const Match> matches;
  std::span<const TwoView> two_views;  ///< one for each pair, or none

  Index pairs() const { return std::ssize(offsets) - 1; }
  MatchedPair at(Index i, ImagePair images) const {
    const std::span own = matches.subspan(offsets[i], offsets[i + 1] - offsets[i]);
    if (two_views.empty()) return {images, own};
    return {images, own.first(two_views[i].inliers), own.subspan(two_views[i].inliers),
            two_views[i]};
  }
};

// Each back end has a CollectionMatcher, made from a DescriptorFormat, a MatchRule, its Options and
// the Timings to add to. It offers:
//
//   static Index bytes_per_row(format)  the memory that holding one descriptor takes
//   void hold(std::span<const Index> offsets, DescriptorRows rows)
//       replaces the images held: image i is rows offsets[i] to offsets[i + 1] - 1, all finite.
//       The rows must stay where they are
//   void verify_by(const Keypoint* keypoints, const Verification& options)
//       asks for verification, with a keypoint for each row held. They too must stay
//   void match(std::span<const ImagePair> pairs, const PairSink& sink)
//       calls `sink` on the calling thread, in the order of the pairs, while later ones are
//       computed
using PairSink = std::function<void(const PairMatches&)>;

}  // namespace gpudist
