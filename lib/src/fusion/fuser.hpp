#pragma once

#include <span>

#include "fusion/fusion.hpp"
#include "fusion/registration.hpp"
#include "fusion/registration/search.hpp"
#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

Fused run(const Fusion& job, const registration::Searcher& searcher, const Progress& progress);

/// One pose for each set from the poses of pairs, most of which may be wrong. A set that no chain
/// of pairs joins to the rest has none.
std::vector<std::optional<Motion>> consensus(std::span<const Alignment> pairs,
                                             std::span<const registration::Sketch> sketches,
                                             int threads);

/// The motion that centres a fusion. In 3D it lays its rings or plates across z. Across z, it makes
/// it longest along x.
Motion principal_frame(const registration::Sketch& whole, int dimensions);

/// The motion that makes z the axis about which a fusion comes nearest to repeating `symmetry`
/// times.
Motion symmetric_frame(const registration::Sketch& whole, int symmetry, int dimensions,
                       int threads);

/// `steps` of the `symmetry` in a full turn about z.
Motion symmetry_turn(int steps, int symmetry);

/// Turns each inlier by the number of steps that fills the emptiest sectors, so that bright sites
/// spread round the axis.
void even_out(std::span<Motion> poses, std::span<const std::uint8_t> inlier,
              std::span<const registration::Sketch> sketches, int symmetry);

}  // namespace gpudist::fusion
