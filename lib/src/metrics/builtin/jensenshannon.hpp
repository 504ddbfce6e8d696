#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// Rounding can make the sum of nearly equal rows negative.
inline constexpr Builtin jensenshannon{
    .name = "jensenshannon",
    .formula =
        "sqrt(max(0, sum((x == 0 ? 0 : x*log(2*x/(x+y))) + (y == 0 ? 0 : "
        "y*log(2*y/(x+y))))) / 2)",
    .preparation = Preparation::probability};

}  // namespace gpudist::metrics::builtin
