#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin russellrao{.name = "russellrao",
                                    .formula = "sum(w*(x*y == 0)) / sum(w)",
                                    .preparation = Preparation::nonzero,
                                    .ratio = BitRatio{{.shared = -1, .bits = 1}, {.bits = 1}}};

}  // namespace gpudist::metrics::builtin
