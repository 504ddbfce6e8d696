#pragma once

#include <string>
#include <vector>

#include "gpudist/core/error.hpp"
#include "gpudist/core/integers.hpp"

namespace gpudist::io {

/// An array's length along each axis; a scalar has no axes.
using Shape = std::vector<Index>;

/// "100 x 32".
inline std::string shape_text(const Shape& shape) {
  std::vector<std::string> lengths;
  for (const Index length : shape) lengths.push_back(std::to_string(length));
  return shape.empty() ? "scalar" : join(lengths, " x ");
}

/// Refuses a shape so large that its bytes could not be counted. `name` is for that message.
inline Index element_count(const Shape& shape, const std::string& name) {
  constexpr Index kMost = Index{1} << 56;
  Index count = 1;
  for (const Index length : shape) {
    if (length < 0 || length > kMost || (length > 0 && count > kMost / length)) {
      throw InputError(name, " is damaged: it claims the shape ", shape_text(shape));
    }
    count *= length;
  }
  return count;
}

}  // namespace gpudist::io
