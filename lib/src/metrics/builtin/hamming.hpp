#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// The fraction of differing elements; `bits` counts differing bits.
inline constexpr Builtin hamming{.name = "hamming",
                                 .formula = "sum(w*(x != y)) / sum(w)",
                                 .is_logical = true,
                                 .ratio = BitRatio{{.differing = 1}, {.bits = 1}}};

}  // namespace gpudist::metrics::builtin
