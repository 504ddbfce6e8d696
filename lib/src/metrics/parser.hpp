#pragma once

#include <string_view>
#include <vector>

#include "metrics/expression.hpp"

namespace gpudist::metrics {

/// A reduction as written: over stored columns.
struct ParsedReduction {
  Fold fold = Fold::sum;
  Preparation preparation = Preparation::none;
  Columns stored;
  Tree term;

  bool operator==(const ParsedReduction&) const = default;
};

struct Parsed {
  std::vector<ParsedReduction> reductions;  ///< distinct; the result need not use them all
  Tree result;
  std::vector<Columns> logical_columns;
  std::vector<Index> latitudes;
  bool uses_weights = false;
  /// Of the last built-in metric that the expression names.
  Tree named;
  std::optional<BitRatio> named_ratio;
};

/// Expands the built-in metrics, and replaces w by 1 if there are no weights.
Parsed parse(std::string_view expression, const RowLayout& layout);

}  // namespace gpudist::metrics
