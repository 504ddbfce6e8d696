#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// For rows of length 1 this is 1 - sum(x*y), without the cancellation.
inline constexpr Builtin cosine{
    .name = "cosine", .formula = "sum((x-y)^2) / 2", .preparation = Preparation::unit_length};

}  // namespace gpudist::metrics::builtin
