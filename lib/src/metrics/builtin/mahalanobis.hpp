#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin mahalanobis{
    .name = "mahalanobis", .formula = "sqrt(sum((x-y)^2))", .preparation = Preparation::whitened};

}  // namespace gpudist::metrics::builtin
