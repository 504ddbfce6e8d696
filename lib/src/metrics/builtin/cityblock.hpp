#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin cityblock{
    .name = "cityblock", .alias = "l1", .formula = "sum(w*abs(x-y))"};

}  // namespace gpudist::metrics::builtin
