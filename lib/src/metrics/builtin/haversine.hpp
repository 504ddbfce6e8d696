#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// The angle between two places, each a latitude and a longitude in radians.
inline constexpr Builtin haversine{
    .name = "haversine",
    .formula =
        "2*asin(sqrt(min(1, sum(sin((x-y)/2)^2)[0:1] + sum(cos(x)*cos(y))[0:1] * "
        "sum(sin((x-y)/2)^2)[1:2])))",
    .columns = 2,
    .takes_place = true};

}  // namespace gpudist::metrics::builtin
