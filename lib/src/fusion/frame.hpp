#pragma once

#include "fusion/registration/sketch.hpp"

namespace gpudist::fusion {

/// The motion that centres a fusion. In 3D it lays its rings or plates across z. Across z, it makes
/// it longest along x.
Motion principal_frame(const registration::Sketch& whole, int dimensions);

}  // namespace gpudist::fusion
