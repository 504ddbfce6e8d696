#pragma once

#include <span>

#include "gpudist/context.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist::cpu {

/// Verifies one pair on this thread, and moves its inliers to the front, keeping all orders.
TwoView verify(InstructionSet set, std::span<Match> matches,
               std::array<const Keypoint*, 2> keypoints, const Verification& options);

}  // namespace gpudist::cpu
