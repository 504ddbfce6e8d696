#pragma once

#include "gpudist/core/timings.hpp"
#include "gpudist/problems/fusion.hpp"
#include "gpudist/problems/registration/search.hpp"

namespace gpudist::fusion {

Fused run(const Fusion& job, const registration::Searcher& searcher, const Progress& progress);

}  // namespace gpudist::fusion
