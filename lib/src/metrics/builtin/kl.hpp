#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// The Kullback-Leibler divergence of the query from the training row.
inline constexpr Builtin kl{.name = "kl",
                            .formula = "sum(x == 0 ? 0 : x*log(x/y))",
                            .preparation = Preparation::probability};

}  // namespace gpudist::metrics::builtin
