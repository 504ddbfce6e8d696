#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

/// A column in which both rows are 0 adds nothing.
inline constexpr Builtin canberra{.name = "canberra",
                                  .formula = "sum(w*(x == y ? 0 : abs(x-y) / (abs(x)+abs(y))))"};

}  // namespace gpudist::metrics::builtin
