#pragma once

// Choices of the common frame. Each is the motion that takes a sketch of the fusion into it.

#include "gpudist/problems/registration/search.hpp"
#include "gpudist/problems/registration/sketch.hpp"

namespace gpudist::fusion {

/// In 3D, the structure's rings or plates lie across z. Across z, it is longest along x.
Motion principal_frame(const registration::Sketch& whole, int dimensions);

/// z is the axis about which the structure repeats `symmetry` times. Throws InputError if it has
/// none.
Motion symmetric_frame(const registration::Sketch& whole, int symmetry, int dimensions,
                       const registration::Searcher& searcher);

/// `steps` of the `symmetry` in a full turn about z.
Motion symmetry_turn(int steps, int symmetry);

/// Turns each inlier by the number of steps that fills the emptiest sectors, so that bright sites
/// spread round the axis.
void even_out(std::span<Motion> poses, std::span<const std::uint8_t> inlier,
              std::span<const registration::Sketch> sketches, int symmetry);

}  // namespace gpudist::fusion
