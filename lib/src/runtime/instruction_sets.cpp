#include "gpudist/context.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist::cpu {

std::string_view name(InstructionSet set) {
  constexpr std::array kNames{"avx512-vpopcntdq", "avx512", "avx2", "portable"};
  return kNames.at(static_cast<std::size_t>(set));
}

// These are the features that Highway lets the compiler use for each of its targets.
bool is_supported(InstructionSet set) {
  switch (set) {
#ifdef __x86_64__
    case InstructionSet::avx512_vpopcntdq:
      return is_supported(InstructionSet::avx512) && __builtin_cpu_supports("avx512vpopcntdq") &&
             __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
             __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("gfni");
    case InstructionSet::avx512:
      return is_supported(InstructionSet::avx2) && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    case InstructionSet::avx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2");
#endif
    default:
      return set == InstructionSet::portable;
  }
}

InstructionSet best_instruction_set() {
  return *std::ranges::find_if(kInstructionSets, is_supported);
}

void validate(const Options& options) {
  if (options.threads < 1) throw InputError("the number of threads must be at least 1");
  if (!is_supported(options.instruction_set)) {
    throw SystemError("this CPU cannot run the ", name(options.instruction_set),
                      " kernel; the best that it can run is ", name(best_instruction_set()));
  }
}

void describe(const Options& options, Timings& timings) {
  timings.device = "cpu";
  timings.kernel = name(options.instruction_set);
}

}  // namespace gpudist::cpu
