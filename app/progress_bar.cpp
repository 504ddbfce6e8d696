#include "progress_bar.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "log.hpp"

namespace gpudist::app {

ProgressBar::ProgressBar(double total_work) : total_(total_work) {}

Progress ProgressBar::callback() {
  const char* terminal = std::getenv("TERM");
  const bool can_redraw = terminal == nullptr || std::string_view(terminal) != "dumb";
  if (isatty(STDERR_FILENO) == 0 || !can_redraw || !log::is_shown(log::Level::info)) return {};
  return [this](double work) { advance(work); };
}

void ProgressBar::wipe() {
  if (std::exchange(visible_, false)) std::fputs("\r\033[K", stderr);
}

void ProgressBar::advance(double work) {
  constexpr int kWidth = 30;
  done_ += work;
  const double elapsed = stopwatch_.seconds();
  if (elapsed < next_draw_ || done_ <= 0) return;
  next_draw_ = elapsed + 0.1;
  const double share = std::min(done_ / total_, 1.0);
  const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
  std::fprintf(stderr, "\r[%-*s] %3.0f%%, %.0f s left\033[K", kWidth, filled.c_str(),
               std::floor(100 * share), std::ceil(elapsed / share - elapsed));
  visible_ = true;
}

}  // namespace gpudist::app
