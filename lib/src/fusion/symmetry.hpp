#pragma once

#include <cstdint>
#include <span>

#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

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
