#pragma once

#include <string>

#include "gpudist/core/types.hpp"

namespace gpudist::io {

/// A CSV file with one row per run, which concurrent runs may share.
class TimingsLog {
 public:
  /// Creates nothing yet, but throws InputError if append() would be refused.
  explicit TimingsLog(std::string path);

  void append(const std::string& subcommand, const std::string& input,
              const Timings& timings) const;

 private:
  /// What must precede a new row: the header, a missing line end, or nothing.
  std::string preamble() const;

  std::string path_;
};

}  // namespace gpudist::io
