#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// Here w is 1 / the column's variance. Scaling the rows instead would round before subtracting.
inline constexpr Builtin seuclidean{.name = "seuclidean",
                                    .formula = "sqrt(sum(w*(x-y)^2))",
                                    .preparation = Preparation::standardised};

}  // namespace gpudist::metrics::builtin
