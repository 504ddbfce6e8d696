#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// On 0 and 1, cityblock counts the columns that differ.
inline constexpr Builtin rogerstanimoto{
    .name = "rogerstanimoto",
    .formula = "2*cityblock / (cityblock + sum(w))",
    .preparation = Preparation::nonzero,
    .ratio = BitRatio{{.differing = 2}, {.differing = 1, .bits = 1}}};

}  // namespace gpudist::metrics::builtin
