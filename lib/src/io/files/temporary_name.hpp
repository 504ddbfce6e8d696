#pragma once

#include <cstddef>
#include <filesystem>

namespace gpudist::io {

/// Makes SIGINT, SIGTERM, SIGPIPE and their like remove every TemporaryName before they end the
/// process, and a file-size limit an error instead of a signal. A program calls it once, in main.
void remove_temporary_files_on_signals();

/// Removes a file, or a folder of files, at the end of its own life, or when a signal ends the
/// process.
class TemporaryName {
 public:
  explicit TemporaryName(std::filesystem::path path);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::size_t slot_ = 0;
};

}  // namespace gpudist::io
