#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin braycurtis{.name = "braycurtis",
                                    .formula = "sum(w*abs(x-y)) / sum(w*abs(x+y))"};

}  // namespace gpudist::metrics::builtin
