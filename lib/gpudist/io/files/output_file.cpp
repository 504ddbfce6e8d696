#include "gpudist/io/files/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <tuple>

#include "gpudist/core/error.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;

/// A hidden name beside `target`, cut so that it stays within the limit on a name's length.
fs::path beside(const fs::path& target, const std::string& suffix) {
  return target.parent_path() / concat('.', target.filename().string().substr(0, 200), suffix);
}

std::string random_suffix() {
  std::random_device random;
  return concat('.', std::hex, random(), random(), ".tmp");
}

fs::path replaceable_path(const std::string& name) {
  if (is_stream(name)) {
    throw InputError("cannot write ", name, ": a pipe or device takes only CSV; name a file");
  }
  return writable_path(name);
}

}  // namespace

OutputFile::OutputFile(const std::string& name)
    : name_(name),
      target_(replaceable_path(name)),
      temporary_(beside(target_, random_suffix())),
      file_(open(temporary_path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), name) {
  struct stat old {};
  if (stat(target_.c_str(), &old) != 0) return;
  // Only root may give a file away, and some file systems have neither owners nor modes.
  if (fchown(file_.fd(), old.st_uid, old.st_gid) != 0) {
    std::ignore = fchown(file_.fd(), -1, old.st_gid);
  }
  fchmod(file_.fd(), old.st_mode & 0777);
}

void OutputFile::write_at(Index offset, std::string_view bytes) const {
  if (lseek(file_.fd(), offset, SEEK_SET) < 0) throw_write_error(name_, errno);
  write(bytes);
}

void OutputFile::copy_from(const InputFile& original, const std::map<Index, Index>& gaps) const {
  require_room(original.size);
  Index offset = 0;
  const auto copy_until = [&](Index end) {
    for (; offset < end; offset += kMiB)
      write_at(offset, original.bytes(offset, std::min(kMiB, end - offset)));
  };
  for (const auto& [start, length] : gaps) {
    copy_until(start);
    offset = start + length;
  }
  copy_until(original.size);
}

bool OutputFile::copy_target() const {
  if (!fs::exists(target_) || fs::is_empty(target_)) return false;
  std::ifstream old(target_, std::ios::binary);
  std::string block(kMiB, '\0');
  while (old.read(block.data(), kMiB).gcount() > 0) {
    write(std::string_view(block).substr(0, old.gcount()));
  }
  if (!old.eof()) throw SystemError("cannot read ", name_, " to add to it: ", errno_text(errno));
  return true;
}

void OutputFile::require_room(Index bytes) const {
  std::error_code error;
  const fs::space_info disk = fs::space(temporary_path(), error);
  struct stat written {};
  // Some network file systems report a capacity of 0.
  if (error || disk.capacity == 0 || fstat(file_.fd(), &written) != 0) return;
  const Index room = static_cast<Index>(disk.available) + written.st_blocks * 512;
  if (bytes > room) {
    throw SystemError("cannot write ", name_, ": it needs ", size_text(bytes), " and the disk has ",
                      size_text(room), " free; free some space or write to another disk");
  }
}

void OutputFile::commit() {
  // After a power cut, a rename may outlive the data. That is worth the wait only if it would
  // cost the user an older file.
  if (fs::exists(target_) && fsync(file_.fd()) != 0 && errno != EINVAL) {
    throw_write_error(name_, errno);
  }
  file_.close();
  if (rename(temporary_path().c_str(), target_.c_str()) != 0) throw_write_error(name_, errno);
}

OutputLock::OutputLock(const std::string& name) {
  const fs::path path = beside(replaceable_path(name), ".lock");
  struct stat held {};
  struct stat named {};
  // The previous holder removes the file, and a lock on a removed file keeps nobody out.
  do {
    file_.emplace(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), name);
    file_->lock();
  } while (fstat(file_->fd(), &held) != 0 || stat(path.c_str(), &named) != 0 ||
           held.st_ino != named.st_ino);
  name_.emplace(path);
}

}  // namespace gpudist::io
