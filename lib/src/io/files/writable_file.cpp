#include "io/files/writable_file.hpp"

#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "gpudist/core/error.hpp"

namespace gpudist::io {

namespace fs = std::filesystem;

namespace {

/// Unlike canonical(), this follows a link to a file that does not exist yet.
fs::path through_links(const std::string& name) {
  std::error_code ignored;
  fs::path path = fs::absolute(name, ignored);
  for (int links = 0; links < MAXSYMLINKS && fs::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

}  // namespace

void throw_write_error(const std::string& name, int code) {
  const std::string problem = concat("cannot write ", name, ": ", errno_text(code));
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      throw InputError("cannot write ", name, ": its folder does not exist; create it first");
    case EISDIR:
      throw InputError("cannot write ", name, ": it is a folder; name a file inside it");
    case EACCES:
    case EPERM:
    case EROFS:
    case ELOOP:
    case ENAMETOOLONG:
      throw InputError(problem, "; choose another place");
    case ENOSPC:
    case EDQUOT:
      throw SystemError(problem, "; free some space or write to another disk");
    case EFBIG:
      throw SystemError(problem, "; raise the limit (ulimit -f) or write to another disk");
    default:
      throw SystemError(problem);
  }
}

fs::path writable_path(const std::string& name) {
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (error && error.value() != ENOENT) throw_write_error(name, error.value());
  if (fs::is_directory(status)) throw_write_error(name, EISDIR);
  if (fs::is_other(status)) return name;

  fs::path path = through_links(name);
  constexpr auto kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if (!fs::exists(status)) {
    if (access(path.parent_path().c_str(), W_OK) != 0) throw_write_error(name, errno);
  } else if ((status.permissions() & kWrite) == fs::perms::none ||  // access() lets root pass
             access(path.c_str(), W_OK) != 0) {
    throw InputError("cannot write ", name, ": it is write-protected; choose another name");
  }
  return path;
}

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(through_links(first), ignored);
  return fs::equivalent(first, second, ignored) ||
         (!path.empty() && path == fs::weakly_canonical(through_links(second), ignored));
}

bool is_stream(const std::string& name) {
  std::error_code ignored;
  return fs::is_other(name, ignored);
}

fs::path hidden_beside(const fs::path& target, const std::string& suffix) {
  return target.parent_path() / concat('.', target.filename().string().substr(0, 200), suffix);
}

WritableFile::WritableFile(int fd, const std::string& name) : fd_(fd) {
  if (fd < 0) throw_write_error(name, errno);
  name_ = name;
}

WritableFile::~WritableFile() {
  if (fd_ >= 0) ::close(fd_);
}

void WritableFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_write_error(name_, errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

bool WritableFile::lock() const {
  while (flock(fd_, LOCK_EX) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void WritableFile::close() {
  if (::close(std::exchange(fd_, -1)) != 0) throw_write_error(name_, errno);
}

}  // namespace gpudist::io
