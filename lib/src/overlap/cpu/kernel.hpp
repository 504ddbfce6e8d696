#pragma once

#include "gpudist/context.hpp"
#include "overlap/site.hpp"

namespace gpudist::cpu {

/// Writes one unit's sums, on the calling thread.
using OverlapKernel = void (*)(const overlap::Unit& unit, double* sums);

OverlapKernel overlap_kernel(InstructionSet set, const overlap::Variant& variant);

/// The set whose kernel serves `set`.
constexpr InstructionSet for_floats(InstructionSet set) {
  return set == InstructionSet::avx512_vpopcntdq ? InstructionSet::avx512 : set;
}

}  // namespace gpudist::cpu
