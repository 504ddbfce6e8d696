#pragma once

#include <span>
#include <string_view>

#include "metrics/plan.hpp"

namespace gpudist::metrics {

/// A metric that has a name. Each header builtin/NAME.hpp defines one as `builtin::NAME`, and the
/// build finds it.
struct Builtin {
  std::string_view name;
  std::string_view alias;
  /// In the expression language, over prepared values. It may name metrics that have no
  /// preparation, and its ranges count from the start of its own.
  std::string_view formula;
  Preparation preparation = Preparation::none;
  bool has_parameter = false;     ///< written name(p), with p above 0
  Index columns = 0;              ///< how many it needs, or 0 for any number
  bool is_logical = false;        ///< may take packed bits, as every `nonzero` metric may
  bool takes_place = false;       ///< a latitude and a longitude, which may be in degrees
  std::optional<BitRatio> ratio;  ///< the same metric without weights, on values of 0 and 1
};

/// In alphabetical order.
std::span<const Builtin> builtins();

}  // namespace gpudist::metrics
