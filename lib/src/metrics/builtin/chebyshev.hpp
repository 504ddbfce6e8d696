#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// A weight only says whether its column counts.
inline constexpr Builtin chebyshev{.name = "chebyshev", .formula = "largest(w > 0 ? abs(x-y) : 0)"};

}  // namespace gpudist::metrics::builtin
