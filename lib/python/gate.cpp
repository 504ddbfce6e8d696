#include "gate.hpp"

#include <condition_variable>
#include <mutex>

namespace gpudist::python {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int jobs = 0;
  int forks = 0;

  void enter() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return forks == 0; });
    ++jobs;
  }

  void lower(int& count) {
    const std::scoped_lock lock(mutex);
    if (--count == 0) changed.notify_all();
  }
};

Gate* gate = new Gate;

}  // namespace

Working::Working() { gate->enter(); }
Working::~Working() { gate->lower(gate->jobs); }
Resting::Resting() { gate->lower(gate->jobs); }
Resting::~Resting() { gate->enter(); }

void before_fork() {
  const nanobind::gil_scoped_release unlocked;
  std::unique_lock lock(gate->mutex);
  ++gate->forks;
  gate->changed.wait(lock, [] { return gate->jobs == 0; });
}

void after_fork(bool is_child) {
  if (!is_child) return gate->lower(gate->forks);
  gate = new Gate;
}

}  // namespace gpudist::python
