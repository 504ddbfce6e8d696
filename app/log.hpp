#pragma once

#include <string>

#include "gpudist/core/text.hpp"

/// Messages for the user, all on standard error.
namespace gpudist::app::log {

enum class Level { detail, info, warning, error };

void show_from(Level level);
bool is_shown(Level level);
void write(Level level, const std::string& message);
/// Keeps `text` for the summary line, once however often it is said.
void remark(const std::string& text);
/// "; one; another".
std::string remarks();

template <class... Parts>
void detail(const Parts&... parts) {
  write(Level::detail, concat(parts...));
}

template <class... Parts>
void info(const Parts&... parts) {
  write(Level::info, concat(parts...));
}

template <class... Parts>
void warning(const Parts&... parts) {
  write(Level::warning, concat(parts...));
}

template <class... Parts>
void error(const Parts&... parts) {
  write(Level::error, concat(parts...));
}

}  // namespace gpudist::app::log
