#pragma once

#include <functional>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Runs `body` for tasks 0 to `tasks` - 1, in any order. An exception stops new tasks, and the
/// caller gets that of the lowest task, as it would from one thread.
void parallel_for(Index tasks, int threads, const std::function<void(Index task)>& body);

/// The same for consecutive pieces of `items`, of which only the last is shorter than `length`.
void for_each_piece(Range items, Index length, int threads, const std::function<void(Range)>& body);

/// While it lives, this thread calls `beat` before each task that it takes, and in heartbeat().
class Heartbeat {
 public:
  explicit Heartbeat(const std::function<void()>& beat);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

 private:
  const std::function<void()>* outer_;
};

/// For long work between tasks. It throws if the job is to stop.
void heartbeat();

/// Within such a body, which of the threads runs it, from 0.
int worker_number();

}  // namespace gpudist
