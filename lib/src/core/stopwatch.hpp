#pragma once

#include <chrono>

#include "gpudist/core/types.hpp"

namespace gpudist {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Adds its own lifetime to a phase, in place of what timers within it add.
class PhaseTimer {
 public:
  explicit PhaseTimer(double& phase) : phase_(phase), before_(phase) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { phase_ = before_ + stopwatch_.seconds(); }

 private:
  double& phase_;
  double before_;
  Stopwatch stopwatch_;
};

/// Returns what `work` does, and adds its time to a phase.
template <class Work>
auto timed(double& phase, Work work) {
  const PhaseTimer timer(phase);
  return work();
}

}  // namespace gpudist
