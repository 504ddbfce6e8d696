#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "io/files/input_file.hpp"
#include "io/files/output_lock.hpp"
#include "io/files/temporary_name.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {

/// A file that appears whole or not at all: it is written under a temporary name in the target's
/// folder, and renamed by commit(). It takes over the permissions of a file that it replaces.
class OutputFile {
 public:
  explicit OutputFile(const std::string& name);

  /// For libraries that open the file themselves.
  const std::filesystem::path& temporary_path() const { return temporary_.path(); }
  void write(std::string_view bytes) const { file_.write(bytes); }
  void write_at(Index offset, std::string_view bytes) const;
  /// The first thing to write. Nobody may read the copy who may not read the original.
  /// `gaps` has the offset and length of each part that write_at() will fill instead.
  void copy_from(const InputFile& original, const std::map<Index, Index>& gaps = {}) const;
  /// Writes what the target holds now. False if it is missing or empty.
  bool copy_target() const;
  /// Throws SystemError unless the disk has room for the file to grow to `bytes`.
  void require_room(Index bytes) const;
  void commit();
  /// The same, unless the target has changed since `lock` was taken. It may be tried again.
  [[nodiscard]] bool commit(const OutputLock& lock);

 private:
  int create(mode_t mode) const;
  void close();
  void publish() const;

  std::string name_;
  std::filesystem::path target_;
  TemporaryName temporary_;
  WritableFile file_;
};

}  // namespace gpudist::io
