#pragma once

#include <array>
#include <string_view>

#include "gpudist/core/hardware.hpp"
#include "gpudist/core/timings.hpp"

namespace gpudist::cpu {

/// Every CPU kernel is compiled once for each of these.
enum class InstructionSet { avx512_vpopcntdq, avx512, avx2, portable };

/// Fastest first.
inline constexpr std::array kInstructionSets{InstructionSet::avx512_vpopcntdq,
                                             InstructionSet::avx512, InstructionSet::avx2,
                                             InstructionSet::portable};

std::string_view name(InstructionSet set);
bool is_supported(InstructionSet set);
InstructionSet best_instruction_set();

/// How to run a job. None of these changes a neighbour or its distance.
struct Options {
  int threads = usable_cpus();
  InstructionSet instruction_set = best_instruction_set();
  Index scratch_bytes = kGiB;  ///< a cap on all threads' scratch memory together
  Progress progress;
};

/// Throws unless the options can be honoured on this CPU.
void validate(const Options& options);

/// Records the device and the kernel that these options stand for.
void describe(const Options& options, Timings& timings);

}  // namespace gpudist::cpu
