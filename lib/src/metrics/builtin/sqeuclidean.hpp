#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin sqeuclidean{.name = "sqeuclidean", .formula = "sum(w*(x-y)^2)"};

}  // namespace gpudist::metrics::builtin
