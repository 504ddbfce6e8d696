#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin hellinger{.name = "hellinger",
                                   .formula = "sqrt(sum((x-y)^2)) / sqrt(2)",
                                   .preparation = Preparation::root_probability};

}  // namespace gpudist::metrics::builtin
