#pragma once

#include "gpudist/context.hpp"
#include "overlap/costs.hpp"
#include "overlap/site.hpp"
#include "runtime/estimate.hpp"

namespace gpudist::cpu {

/// Checks and sorts a catalogue's points, for `use` to sum their terms as often as it likes.
Timings with_overlap_engine(overlap::Catalogue catalogue, const Options& options,
                            const overlap::EngineUse& use);

/// Guesses for choosing a back end.
Estimate estimate(const PosedOverlap& job);
Estimate estimate(const OverlapMatrix& job);

/// Writes one unit's sums, on the calling thread.
using OverlapKernel = void (*)(const overlap::Unit& unit, double* sums);

OverlapKernel overlap_kernel(InstructionSet set, const overlap::Variant& variant);

/// The set whose kernel serves `set`.
constexpr InstructionSet for_floats(InstructionSet set) {
  return set == InstructionSet::avx512_vpopcntdq ? InstructionSet::avx512 : set;
}

}  // namespace gpudist::cpu
