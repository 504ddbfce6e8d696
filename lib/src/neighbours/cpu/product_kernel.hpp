#pragma once

#include <functional>

#include "gpudist/context.hpp"
#include "neighbours/cpu/panels.hpp"

namespace gpudist::cpu {

/// Some queries against the rows from `first_row` to `end_row` - 1 of the panels.
struct ProductScan {
  const Panels& panels;
  DescriptorRows queries;
  Index first_row = 0;
  Index end_row = 0;
  /// Called once for each row that may be among a query's best two.
  std::function<void(Index query, Index row)> evaluate;
};

struct ProductKernel {
  Index panel_height = 0;
  void (*scan)(const ProductScan&) = nullptr;  ///< runs on the calling thread
};

ProductKernel product_kernel(InstructionSet set);

}  // namespace gpudist::cpu
