#pragma once

// Include this before any Highway header. It selects the targets to compile, and picks among them
// without Highway's run-time library, which some distributions ship as a shared object only.

// A file with no use for the newest integer instructions can save that build.
#ifndef GPUDIST_WITHOUT_VPOPCNTDQ
#define HWY_WANT_AVX3_DL
#endif
// Newer releases' emulated vectors divide by zero to 0, so the portable code is the scalar one.
#define HWY_BROKEN_EMU128 1
#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <array>
#include <cstddef>

#include "gpudist/context.hpp"

namespace gpudist::cpu {

/// The build for `set` or, if the file has none, the next best.
template <class Function>
Function* pick(InstructionSet set, const std::array<Function*, kInstructionSets.size()>& builds) {
  auto index = static_cast<std::size_t>(set);
  while (builds.at(index) == nullptr) ++index;
  return builds.at(index);
}

}  // namespace gpudist::cpu

/// The build of `function` for one instruction set.
#define GPUDIST_FOR_INSTRUCTION_SET(set, function)                                              \
  ::gpudist::cpu::pick<decltype(HWY_STATIC_DISPATCH(function))>(                                \
      set, {HWY_CHOOSE_AVX3_DL(function), HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), \
            &HWY_STATIC_DISPATCH(function)})
