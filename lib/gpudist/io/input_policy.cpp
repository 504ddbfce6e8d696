#include "gpudist/io/input_policy.hpp"

#include <algorithm>

#include "gpudist/core/text.hpp"

namespace gpudist::io {

InputPolicy& input_policy() {
  static InputPolicy policy;
  return policy;
}

std::string size_fault(const std::string& name, double declared_bytes, Index stored_bytes,
                       bool is_compressed) {
  // gzip reaches 1,032 on zeros. Without compression, only unwritten parts raise the ratio.
  const double most_ratio = is_compressed ? 10'000 : 100;
  const double most = std::max<double>(kFreeBytes, most_ratio * static_cast<double>(stored_bytes));
  if (declared_bytes <= most || input_policy().trusts_sizes) return "";
  return concat(name, " declares ", size_text(static_cast<Index>(std::min(declared_bytes, 0x1p62))),
                " but stores only ", size_text(stored_bytes),
                "; it is damaged or was never filled: write it again, or add --trust-sizes");
}

}  // namespace gpudist::io
