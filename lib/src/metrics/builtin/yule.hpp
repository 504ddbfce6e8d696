#pragma once

#include "metrics/builtin.hpp"

namespace gpudist::metrics::builtin {

inline constexpr Builtin yule{
    .name = "yule",
    .formula =
        "sum(w*(x > y))*sum(w*(x < y)) == 0 ? 0 : 2*sum(w*(x > y))*sum(w*(x < y)) / "
        "(sum(w*x*y)*sum(w*(x+y == 0)) + sum(w*(x > y))*sum(w*(x < y)))",
    .preparation = Preparation::nonzero};

}  // namespace gpudist::metrics::builtin
