#pragma once

#include "gpudist/context.hpp"

namespace gpudist::app {

/// Puts the library's words in the command line's: `max_sigma = S` becomes --max-sigma S,
/// `transpose = false` --no-transpose, and `info()` 'gpudist info'.
std::string as_options(const std::string& message);

/// Writes a report to standard output.
void print_lines(const std::vector<std::string>& lines);

/// Messages for the user, all on standard error.
namespace log {

/// Without a level, only errors are shown.
void show_from(std::optional<LogLevel> level);
bool is_shown(LogLevel level);
void write(LogLevel level, const std::string& message);
void error(const std::string& message);

}  // namespace log
}  // namespace gpudist::app
