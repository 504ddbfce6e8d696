#include "log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "gpudist/core/error.hpp"

namespace gpudist::app {
namespace {

spdlog::level::level_enum to_spdlog(LogLevel level) {
  return std::array{spdlog::level::debug, spdlog::level::info, spdlog::level::warn}.at(
      static_cast<std::size_t>(level));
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

void write_at(spdlog::level::level_enum level, const std::string& message) {
  if (!logger().should_log(level)) return;
  logger().set_pattern(level >= spdlog::level::warn ? "%n: %^%l:%$ %v" : "%v");
  logger().log(level, spdlog::string_view_t(as_options(message)));
}

/// Empty for text that is not the library's.
std::optional<std::string> as_option(const std::string& quoted) {
  std::string name =
      quoted.substr(0, quoted.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_."));
  const std::string rest = quoted.substr(name.size());
  if (name.empty()) return std::nullopt;
  if (rest == "()") return concat("'gpudist ", name, "'");
  std::ranges::replace_if(
      name, [](char letter) { return letter == '_' || letter == '.'; }, '-');
  if (rest == " = false") return "--no-" + name;
  if (rest.starts_with(" = ")) return "--" + name + rest.substr(2);
  return rest.empty() ? std::optional("--" + name) : std::nullopt;
}

}  // namespace

std::string as_options(const std::string& message) {
  std::string text = message;
  for (std::size_t start = 0; (start = text.find('`', start)) != std::string::npos; ++start) {
    const std::size_t end = text.find('`', start + 1);
    if (end == std::string::npos) break;
    if (const auto option = as_option(text.substr(start + 1, end - start - 1)))
      text.replace(start, end + 1 - start, *option);
  }
  return text;
}

void print_lines(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) std::puts(line.c_str());
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw SystemError("cannot write standard output: ", errno_text(errno));
  }
}

void log::show_from(std::optional<LogLevel> level) {
  logger().set_level(level ? to_spdlog(*level) : spdlog::level::err);
}

bool log::is_shown(LogLevel level) { return logger().should_log(to_spdlog(level)); }

void log::write(LogLevel level, const std::string& message) { write_at(to_spdlog(level), message); }

void log::error(const std::string& message) { write_at(spdlog::level::err, message); }

}  // namespace gpudist::app
