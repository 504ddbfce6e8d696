#pragma once

#include "metrics/builtin/jaccard.hpp"

namespace gpudist::metrics::builtin {

/// jaccard of packed rows, such as chemical fingerprints.
inline constexpr Builtin tanimoto{.name = "tanimoto",
                                  .formula = jaccard.formula,
                                  .preparation = Preparation::bits,
                                  .is_logical = true,
                                  .ratio = jaccard.ratio};

}  // namespace gpudist::metrics::builtin
