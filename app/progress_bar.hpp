#pragma once

#include "core/stopwatch.hpp"

namespace gpudist::app {

/// Shows on standard error how far a long job has come, if that is a terminal, and wipes itself.
class ProgressBar {
 public:
  explicit ProgressBar(double total_work);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  /// Empty if nothing will be shown.
  Progress callback();

  /// Clears the line for other output; the next step draws it again.
  void wipe();

 private:
  void advance(double work);

  double total_;
  double done_ = 0;
  double next_draw_ = 0.5;
  bool visible_ = false;
  Stopwatch stopwatch_;
};

}  // namespace gpudist::app
