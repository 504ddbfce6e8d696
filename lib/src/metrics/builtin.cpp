#include "metrics/builtin.hpp"

#include <array>

#include "builtin_metrics.inc"  // written by lib/CMakeLists.txt

namespace gpudist::metrics {

std::span<const Builtin> builtins() {
  static constexpr std::array kAll{GPUDIST_BUILTIN_METRICS};
  return kAll;
}

}  // namespace gpudist::metrics
