#include "gpudist/cpu/descriptors.hpp"

#include <algorithm>
#include <array>

#include "gpudist/cpu/hamming.hpp"

namespace gpudist::cpu {

double estimated_rate(const DescriptorFormat& format) {
  if (format.metric == Metric::hamming) return estimated_hamming_rate(format.columns);
  // Products a second by one hardware thread, in the order of InstructionSet.
  constexpr std::array kOfBytes{1.6e11, 6e10, 4e10, 3e9};
  constexpr std::array kOfFloats{4e10, 4e10, 2.5e10, 3e9};
  const auto set = static_cast<std::size_t>(best_instruction_set());
  return usable_cpus() * (is_float(format.type) ? kOfFloats : kOfBytes).at(set) /
         static_cast<double>(std::max<Index>(format.columns, 16));
}

}  // namespace gpudist::cpu
