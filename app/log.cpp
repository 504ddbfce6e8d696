#include "log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <mutex>

namespace gpudist::app::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<std::size_t>(level));
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    const char* no_color = std::getenv("NO_COLOR");
    const auto colors = no_color != nullptr && *no_color != '\0' ? spdlog::color_mode::never
                                                                 : spdlog::color_mode::automatic;
    return spdlog::logger("gpudist",
                          std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(colors));
  }();
  return instance;
}

struct Remarks {
  std::mutex mutex;
  std::vector<std::string> texts;
};

Remarks& kept_remarks() {
  static Remarks instance;
  return instance;
}

}  // namespace

void show_from(Level level) { logger().set_level(to_spdlog(level)); }

bool is_shown(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, const std::string& message) {
  logger().set_pattern(level >= Level::warning ? "%n: %^%l:%$ %v" : "%v");
  logger().log(to_spdlog(level), spdlog::string_view_t(message));
}

void remark(const std::string& text) {
  auto& [mutex, texts] = kept_remarks();
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(texts, text) == 0) texts.push_back(text);
}

std::string remarks() {
  auto& [mutex, texts] = kept_remarks();
  const std::scoped_lock lock(mutex);
  return texts.empty() ? "" : "; " + join(texts, "; ");
}

}  // namespace gpudist::app::log
