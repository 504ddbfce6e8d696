#pragma once

#include "gpudist/context.hpp"
#include "overlap/costs.hpp"
#include "runtime/estimate.hpp"

namespace gpudist::cpu {

/// Checks and sorts a catalogue's points, for `use` to sum their terms as often as it likes.
Timings with_overlap_engine(overlap::Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use);

/// Guesses for choosing a back end.
Estimate estimate(const PosedOverlap& job);
Estimate estimate(const OverlapMatrix& job);

}  // namespace gpudist::cpu
