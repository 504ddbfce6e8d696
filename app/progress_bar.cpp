#include "progress_bar.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "log.hpp"

namespace gpudist::app {

bool ProgressBar::can_be_shown() {
  const char* terminal = std::getenv("TERM");
  const bool can_redraw = terminal == nullptr || std::string_view(terminal) != "dumb";
  return isatty(STDERR_FILENO) != 0 && can_redraw && log::is_shown(LogLevel::info);
}

void ProgressBar::show(std::optional<double> done) {
  constexpr int kWidth = 30;
  if (!done && std::exchange(visible_, false)) std::fputs("\r\033[K", stderr);
  const double elapsed =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (!done || elapsed < next_draw_) return;
  next_draw_ = elapsed + 0.1;
  const double share = *done;
  const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
  std::fprintf(stderr, "\r[%-*s] %3.0f%%, %.0f s left\033[K", kWidth, filled.c_str(),
               std::floor(100 * share), std::ceil(elapsed / share - elapsed));
  visible_ = true;
}

}  // namespace gpudist::app
