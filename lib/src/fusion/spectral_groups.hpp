#pragma once

#include "fusion/classes.hpp"

namespace gpudist::fusion {

/// Groups of the sets whose pairs are more alike than chance makes them, or else `fewest` groups.
std::vector<Group> spectral_groups(std::span<const Alignment> pairs, int fewest);

}  // namespace gpudist::fusion
