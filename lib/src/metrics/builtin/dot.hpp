#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// Negated, so that the largest inner product is the nearest.
inline constexpr Builtin dot{.name = "dot", .formula = "-sum(w*x*y)"};

}  // namespace gpudist::metrics::builtin
