#pragma once

#include <cstdint>
#include <memory>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Memory that is about to be overwritten. A vector would first fill it, on one thread.
class UninitialisedBytes {
 public:
  /// With no bytes, data() is null.
  explicit UninitialisedBytes(Index bytes) : memory_(bytes > 0 ? operator new(bytes) : nullptr) {}

  std::uint8_t* data() const { return static_cast<std::uint8_t*>(memory_.get()); }

 private:
  struct Release {
    void operator()(void* memory) const { operator delete(memory); }
  };

  std::unique_ptr<void, Release> memory_;
};

}  // namespace gpudist
