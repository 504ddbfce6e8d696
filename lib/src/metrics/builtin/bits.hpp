#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// The number of differing bits of packed rows.
inline constexpr Builtin bits{.name = "bits",
                              .formula = "sum((x-y)^2)",
                              .preparation = Preparation::bits,
                              .ratio = BitRatio{{.differing = 1}, {.constant = 1}}};

}  // namespace gpudist::metrics::builtin
