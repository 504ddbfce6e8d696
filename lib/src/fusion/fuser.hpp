#pragma once

#include "fusion/fusion.hpp"
#include "fusion/registration/search.hpp"

namespace gpudist::fusion {

Fused run(const Fusion& job, const registration::Searcher& searcher, const Progress& progress);

}  // namespace gpudist::fusion
