#pragma once

#include "gpudist/cuda/context.hpp"
#include "gpudist/cuda/options.hpp"
#include "gpudist/problems/overlap/driver.hpp"

namespace gpudist::cuda {

/// Checks a catalogue's points and sorts them on the GPU, for `use` to sum their terms as often as
/// it likes.
Timings with_overlap_engine(Context& context, overlap::Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use);

}  // namespace gpudist::cuda
