#pragma once

#include "fusion/model.hpp"

namespace gpudist::fusion {

// A *frame* is a motion that makes an axis z.

/// The frames of the turns that lay a fusion best on itself, the best first. There is at least one.
std::vector<Motion> likely_frames(const Particles& particles, const Sketch& flat);

/// The frame, near one of these, in which a fusion comes nearest to repeating `symmetry` times.
Motion symmetric_frame(const Particles& particles, const Sketch& flat,
                       std::span<const Motion> frames, int symmetry);

/// `steps` of the `symmetry` in a full turn about z.
Motion symmetry_turn(int steps, int symmetry);

/// Turns each inlier by the number of steps that fills the emptiest sectors, so that bright sites
/// spread round the axis.
void even_out(std::span<Member> members, std::span<const Sketch> sketches, int symmetry);

struct Symmetry {
  int order = 1;
  Motion frame;
};

/// The highest order that the particles show or, if they do not contradict it, the one that is
/// `given`. Otherwise that is refused, and `whose` begins the message's sentence.
Symmetry symmetry_of(const Particles& particles, const Model& model, std::optional<int> given,
                     const std::string& whose);

}  // namespace gpudist::fusion
