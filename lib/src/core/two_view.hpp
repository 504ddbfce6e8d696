#pragma once

#include <array>
#include <cstdint>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// In pixels.
struct alignas(8) Keypoint {
  float x = 0;
  float y = 0;
};

struct Verification {
  double max_error = 4;  ///< the Sampson distance of an inlier, in pixels
  Index min_inliers = 15;
};

/// What verification found for a pair of images.
struct TwoView {
  enum Geometry : std::int32_t { kNone, kFundamental, kHomography };

  Geometry geometry = kNone;
  std::int32_t inliers = 0;
  std::array<double, 9> model{};  ///< row-major, from a's pixels to b's
};

}  // namespace gpudist
