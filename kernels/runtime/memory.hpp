#pragma once

// What the driver and the readers need of a GPU. Any thread may call these; each returns when done.

#include "gpudist/context.hpp"

namespace gpudist::cuda {

std::shared_ptr<std::uint8_t> allocate(const Context& context, Index bytes);

enum class Direction { up, down };

/// Pinned host memory that the context keeps for copies in one direction, until more is asked for.
std::uint8_t* pinned(const Context& context, Direction direction, Index bytes);

/// Between any two places. It runs beside the context's kernels.
void copy(const Context& context, void* to, const void* from, Index bytes);

/// The first of `count` floats on the device, of `size` bytes each, whose bits without the sign
/// exceed `largest`; or `count`.
Index first_above(const Context& context, std::uint64_t largest, const void* floats, Index size,
                  Index count);

}  // namespace gpudist::cuda
