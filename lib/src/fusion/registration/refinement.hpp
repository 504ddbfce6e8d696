#pragma once

#include "fusion/registration.hpp"
#include "fusion/registration/search.hpp"
#include "overlap/costs.hpp"

namespace gpudist::registration {

/// Checks a job, and lays out its sets.
overlap::Catalogue catalogue_of(const Registration& job);

/// `progress` counts pairs of sets.
void run(const Registration& job, const overlap::Catalogue& catalogue,
         const overlap::Engine& engine, const Searcher& searcher, const AlignmentSink& sink,
         const Progress& progress);

}  // namespace gpudist::registration
