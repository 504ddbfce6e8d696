#pragma once

#include <cerrno>
#include <cstdio>
#include <string>
#include <vector>

#include "gpudist/core/error.hpp"

namespace gpudist::app {

/// Writes a report to standard output.
inline void print_lines(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) std::puts(line.c_str());
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw SystemError("cannot write standard output: ", errno_text(errno));
  }
}

}  // namespace gpudist::app
