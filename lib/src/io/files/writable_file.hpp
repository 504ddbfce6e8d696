#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gpudist::io {

/// Throws InputError if the errno value `code` blames the path, else SystemError.
[[noreturn]] void throw_write_error(const std::string& name, int code);

/// The file that writing to `name` would change, after symbolic links; it need not exist. Throws
/// InputError if it is a folder or write-protected, or cannot be created.
std::filesystem::path writable_path(const std::string& name);

/// Whether two names lead to one file or folder, which need not exist yet.
bool is_same_file(const std::string& first, const std::string& second);

/// Whether `name` is a device, a pipe or a socket, which can be written but not replaced.
bool is_stream(const std::string& name);

/// A hidden name in the folder of `target`, within the limit on a name's length.
std::filesystem::path hidden_beside(const std::filesystem::path& target, const std::string& suffix);

/// Owns a file descriptor, and reports its failures under the name that the user gave.
class WritableFile {
 public:
  /// Takes the result of open() or dup(), and throws for -1.
  WritableFile(int fd, const std::string& name);
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;
  ~WritableFile();

  int fd() const { return fd_; }
  void write(std::string_view bytes) const;
  /// Waits for an exclusive lock, which lasts until the file is closed. False if there is none to
  /// be had, as on some cluster file systems.
  bool lock() const;
  /// Network file systems report a full disk only here.
  void close();

 private:
  int fd_;
  std::string name_;
};

}  // namespace gpudist::io
