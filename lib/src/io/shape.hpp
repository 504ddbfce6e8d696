#pragma once

#include <string>
#include <vector>

#include "gpudist/core/error.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {

/// "100 x 32".
inline std::string shape_text(const Shape& shape) {
  std::vector<std::string> lengths;
  for (const Index length : shape) lengths.push_back(std::to_string(length));
  return shape.empty() ? "scalar" : join(lengths, " x ");
}

/// Refuses a shape so large that its bytes could not be counted. `name` is for that message.
inline Index element_count(const Shape& shape, const std::string& name) {
  constexpr Index kMost = Index{1} << 56;
  if (std::ssize(shape) > kMostAxes) {
    throw InputError(name, " claims ", shape.size(), " axes, and the limit is ", kMostAxes);
  }
  // Lengths of 0 are left out, so that no product of some of the axes overflows either.
  Index product = 1;
  bool is_empty = false;
  for (const Index length : shape) {
    if (length < 0 || (length > 0 && product > kMost / length)) {
      throw InputError(name, " is damaged: it claims the shape ", shape_text(shape));
    }
    is_empty = is_empty || length == 0;
    if (length > 0) product *= length;
  }
  return is_empty ? 0 : product;
}

}  // namespace gpudist::io
