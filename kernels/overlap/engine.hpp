#pragma once

#include "gpudist/context.hpp"
#include "overlap/costs.hpp"

namespace gpudist::cuda {

/// Checks a catalogue's points and sorts them on the GPU, for `use` to sum their terms as often as
/// it likes.
Timings with_overlap_engine(Context& context, overlap::Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use);

}  // namespace gpudist::cuda
