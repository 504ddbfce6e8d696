#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "gpudist/core/integers.hpp"
#include "gpudist/io/files/input_file.hpp"
#include "gpudist/io/files/temporary_name.hpp"
#include "gpudist/io/files/writable_file.hpp"

namespace gpudist::io {

/// A file that appears whole or not at all: it is written under a temporary name in the target's
/// folder, and renamed by commit().
class OutputFile {
 public:
  explicit OutputFile(const std::string& name);

  /// For libraries that open the file themselves.
  const std::filesystem::path& temporary_path() const { return temporary_.path(); }
  void write(std::string_view bytes) const { file_.write(bytes); }
  void write_at(Index offset, std::string_view bytes) const;
  /// `gaps` has the offset and length of each part that write_at() will fill instead.
  void copy_from(const InputFile& original, const std::map<Index, Index>& gaps = {}) const;
  /// Writes what the target holds now. False if it is missing or empty.
  bool copy_target() const;
  /// Throws SystemError unless the disk has room for the file to grow to `bytes`.
  void require_room(Index bytes) const;
  void commit();

 private:
  std::string name_;
  std::filesystem::path target_;
  TemporaryName temporary_;
  WritableFile file_;
};

/// Makes runs that change the same file take turns. The lock is on a file beside the target,
/// because each run replaces the target itself.
class OutputLock {
 public:
  explicit OutputLock(const std::string& name);

 private:
  std::optional<WritableFile> file_;
  std::optional<TemporaryName> name_;  ///< declared last: it must go while the lock is held
};

}  // namespace gpudist::io
