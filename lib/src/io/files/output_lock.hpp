#pragma once

// How runs that change one file lose nothing, whether or not its file system has locks.

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

#include "io/files/temporary_name.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {

/// Keeps other runs from `target` for a moment, by creating a file beside it that only one can
/// create. One that stays for seconds was left by a killed run, and is taken over.
class Turn {
 public:
  explicit Turn(const std::filesystem::path& target);

 private:
  std::optional<TemporaryName> name_;
};

/// Starts a change that may take long. It waits for other runs where flock works, and notes the
/// state of the target, so that OutputFile::commit() can tell if another run came first after all.
class OutputLock {
 public:
  explicit OutputLock(const std::string& name);

  bool is_target_unchanged() const;

 private:
  std::filesystem::path target_;
  std::optional<WritableFile> pin_;  ///< keeps the target's inode from being used again
  struct stat seen_ {};
  std::optional<WritableFile> file_;   ///< beside the target, because each run replaces that
  std::optional<TemporaryName> name_;  ///< declared last: it must go while the lock is held
};

}  // namespace gpudist::io
