#pragma once

#include "fusion/model.hpp"

namespace gpudist::fusion {

/// Fuses two halves of a finished model's inliers apart, and compares them.
Structure structure_of(Particles& particles, const Model& model);

/// Sets the curve of the Fourier ring (in 3D, shell) correlation between two halves in one frame,
/// and the length at which it falls to 1/7. Halves that are copies of each other have no such
/// length.
void correlate(const Particles& particles, const Model& first, const Model& second,
               Structure& structure);

}  // namespace gpudist::fusion
