#pragma once

#include "fusion/registration.hpp"
#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

/// One pose for each set from the poses of pairs, most of which may be wrong. A set that no chain
/// of pairs joins to the rest has none.
std::vector<std::optional<Motion>> consensus(std::span<const Alignment> pairs,
                                             std::span<const registration::Sketch> sketches,
                                             int threads);

}  // namespace gpudist::fusion
