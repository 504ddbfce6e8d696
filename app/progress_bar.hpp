#pragma once

#include <chrono>
#include <optional>

namespace gpudist::app {

/// Shows on standard error how far a long job has come, and wipes itself.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { show(std::nullopt); }

  static bool can_be_shown();
  /// Without a share, it clears the line for other output.
  void show(std::optional<double> done);

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_draw_ = 0.5;
  bool visible_ = false;
};

}  // namespace gpudist::app
