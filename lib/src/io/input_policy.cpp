#include "io/input_policy.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist::io {

InputPolicy& input_policy() {
  static InputPolicy policy;
  return policy;
}

bool is_backed(double declared_bytes, Index stored_bytes, bool is_compressed) {
  // gzip reaches 1,032 on zeros. Without compression, only unwritten parts raise the ratio.
  return declared_bytes <= (is_compressed ? 10'000 : 100) * static_cast<double>(stored_bytes);
}

void require_backed(const std::string& name, double declared_bytes, Index stored_bytes,
                    bool is_compressed) {
  if (declared_bytes <= kFreeBytes || input_policy().trusts_sizes ||
      is_backed(declared_bytes, stored_bytes, is_compressed)) {
    return;
  }
  throw InputError(name, " declares ",
                   size_text(static_cast<Index>(std::min(declared_bytes, 0x1p62))),
                   " but stores only ", size_text(stored_bytes),
                   "; write it again if it is damaged, or add `trust_sizes` if it is meant to be ",
                   "unfilled or nearly constant");
}

}  // namespace gpudist::io
