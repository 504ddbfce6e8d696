#pragma once

#include "gpudist/context.hpp"
#include "overlap/costs.hpp"

namespace gpudist::cpu {

/// Checks and sorts a catalogue's points, for `use` to sum their terms as often as it likes.
Timings with_overlap_engine(overlap::Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use);

}  // namespace gpudist::cpu
