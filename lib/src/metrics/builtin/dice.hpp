#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// On 0 and 1, cityblock counts the columns that differ.
inline constexpr Builtin dice{.name = "dice",
                              .formula = "cityblock / (cityblock + 2*sum(w*x*y))",
                              .preparation = Preparation::nonzero,
                              .ratio = BitRatio{{.differing = 1}, {.differing = 1, .shared = 2}}};

}  // namespace gpudist::metrics::builtin
