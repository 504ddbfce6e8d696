#pragma once

// Private to io/models. A checkpoint records no graph, so a layer's neighbours are told by the
// order that names imply, and by which layer's width fits which.

#include <algorithm>

#include "io/models/network.hpp"

namespace gpudist::io {

using Layers = std::span<Module* const>;

/// The part of the order in which a layer's neighbours are sought.
inline Layers around(Layers layers, std::size_t at) {
  constexpr std::size_t kReach = 64;
  const std::size_t first = at - std::min(at, kReach);
  return layers.subspan(first, std::min(at + kReach + 1, layers.size()) - first);
}

/// Whether another of `near` passes the test.
template <class Test>
bool any_other(const Module& layer, Layers near, Test test) {
  // From the layer on, since the next one mostly passes.
  const auto own = std::ranges::find(near, &layer);
  const auto passes = [&](const Module* other) { return test(*other); };
  return std::any_of(own + 1, near.end(), passes) || std::any_of(near.begin(), own, passes);
}

/// The parts of its name up to the first that names one of a stack of blocks; 0 if none does.
inline std::size_t block_depth(const Module& layer) {
  for (std::size_t part = 0; part + 1 < layer.path.size(); ++part) {
    const Word& word = *layer.path[part];
    const bool is_in_stack = part > 0 && layer.path[part - 1]->means(Meaning::stack);
    if (word.is_number() ? is_in_stack : word.means(Meaning::stack) && !word.numbers.empty()) {
      return part + 1;
    }
  }
  return 0;
}

inline bool has_numbered_parent(const Module& layer) { return layer.parent() != layer.parent(0); }

}  // namespace gpudist::io
