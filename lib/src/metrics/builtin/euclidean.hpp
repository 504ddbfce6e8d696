#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin euclidean{
    .name = "euclidean", .alias = "l2", .formula = "sqrt(sum(w*(x-y)^2))"};

}  // namespace gpudist::metrics::builtin
