#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// The cosine distance of centred rows.
inline constexpr Builtin correlation{
    .name = "correlation", .formula = "sum((x-y)^2) / 2", .preparation = Preparation::centred};

}  // namespace gpudist::metrics::builtin
