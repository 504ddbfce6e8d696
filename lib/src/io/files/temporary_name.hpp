#pragma once

#include <cstddef>
#include <filesystem>

namespace gpudist::io {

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
