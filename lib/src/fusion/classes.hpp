#pragma once

#include "fusion/particles.hpp"

namespace gpudist::fusion {

/// What a class looks like, and how many particles of a sample it has.
struct Prototype {
  Sketch sketch;
  Index members;
};

using Group = std::vector<int>;  ///< sets, in rising order

/// A flattened fusion of each structure among the particles, or of the `wanted` number. For one
/// structure there is none, since nothing is to be sorted.
std::vector<Prototype> find_classes(Particles& particles, std::optional<int> wanted);

/// For each of those, the `sets` that resemble it most.
std::vector<Group> sort_into(const Particles& particles, std::span<const Prototype> classes,
                             const Group& sets);

}  // namespace gpudist::fusion
