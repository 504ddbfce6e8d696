#pragma once

#include <vector>

#include "overlap/costs.hpp"

namespace gpudist::overlap {

/// Two sets of a catalogue, and the pose of the second.
struct Request {
  int a = 0;
  int b = 0;
  Pose pose;
};

/// The cost of a request, then its gradient if that was asked for.
using Sums = std::array<double, 1 + gradient_columns(3)>;

/// Sums the terms of each request within the error of the settings' precision, not normalised.
std::vector<Sums> sum_terms(std::span<const Request> requests, bool gradient,
                            const OverlapSettings& settings, const Catalogue& catalogue,
                            const Engine& engine);

}  // namespace gpudist::overlap
