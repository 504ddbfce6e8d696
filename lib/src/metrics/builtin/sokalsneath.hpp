#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// On 0 and 1, cityblock counts the columns that differ.
inline constexpr Builtin sokalsneath{
    .name = "sokalsneath",
    .formula = "2*cityblock / (2*cityblock + sum(w*x*y))",
    .preparation = Preparation::nonzero,
    .ratio = BitRatio{{.differing = 2}, {.differing = 2, .shared = 1}}};

}  // namespace gpudist::metrics::builtin
