#pragma once

// A forked child would wait for ever for a lock that another thread's job held, as HDF5's own. So a
// fork waits until each job is between two steps.

#include <nanobind/nanobind.h>

namespace gpudist::python {

/// A job's scope, without the GIL.
class Working {
 public:
  Working();
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;
  ~Working();

 private:
  nanobind::gil_scoped_release unlocked_;
};

/// Within that, a scope that a fork need not wait for.
class Resting {
 public:
  Resting();
  Resting(const Resting&) = delete;
  Resting& operator=(const Resting&) = delete;
  ~Resting();
};

void before_fork();
void after_fork(bool is_child);

}  // namespace gpudist::python
