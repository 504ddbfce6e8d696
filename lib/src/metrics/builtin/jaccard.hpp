#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// On 0 and 1, cityblock counts the columns that differ.
inline constexpr Builtin jaccard{
    .name = "jaccard",
    .formula = "cityblock == 0 ? 0 : cityblock / (cityblock + sum(w*x*y))",
    .preparation = Preparation::nonzero,
    .ratio = BitRatio{{.differing = 1}, {.differing = 1, .shared = 1}, true}};

}  // namespace gpudist::metrics::builtin
