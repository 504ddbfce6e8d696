#pragma once

#include <functional>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Runs `body` for tasks 0 to `tasks` - 1, in any order. The first exception stops new tasks and is
/// thrown to the caller.
void parallel_for(Index tasks, int threads, const std::function<void(Index task)>& body);

}  // namespace gpudist
