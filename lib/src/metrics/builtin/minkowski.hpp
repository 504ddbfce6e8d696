#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin minkowski{.name = "minkowski",
                                   .formula = "p == inf ? chebyshev : sum(w*abs(x-y)^p)^(1/p)",
                                   .has_parameter = true};

}  // namespace gpudist::metrics::builtin
