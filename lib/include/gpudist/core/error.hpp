#pragma once

#include <stdexcept>

#include "gpudist/core/text.hpp"

namespace gpudist {

/// The caller's data or options are wrong; the same call would fail anywhere.
class InputError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit InputError(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

/// The machine failed a valid request: no device, no memory, a full disk.
class SystemError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit SystemError(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

}  // namespace gpudist
