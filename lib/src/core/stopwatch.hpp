#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>
#include <utility>

namespace gpudist {

/// Where and how long a job ran, in seconds. Phases overlap, so they need not add up to `total`.
struct Timings {
  std::string device;
  std::string kernel;
  double read = 0;
  double setup = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;
  double write = 0;
  double total = 0;

  std::array<std::pair<const char*, double>, 7> phases() const {
    return {{{"read", read},
             {"setup", setup},
             {"upload", upload},
             {"compute", compute},
             {"download", download},
             {"write", write},
             {"total", total}}};
  }
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Adds its own lifetime to a phase.
class PhaseTimer {
 public:
  explicit PhaseTimer(double& phase) : phase_(phase) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { phase_ += stopwatch_.seconds(); }

 private:
  double& phase_;
  Stopwatch stopwatch_;
};

/// Returns what `work` does, and adds its time to a phase.
template <class Work>
auto timed(double& phase, Work work) {
  const PhaseTimer timer(phase);
  return work();
}

/// Told how many more pairs are done. It may be empty, and is never called from two threads at
/// once.
using Progress = std::function<void(double pairs)>;

}  // namespace gpudist
