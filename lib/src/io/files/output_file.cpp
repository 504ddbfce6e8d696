#include "io/files/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>

#include "gpudist/core/error.hpp"
#include "io/files/permissions.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;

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
      temporary_(hidden_beside(target_, random_suffix())),
      file_(create(fs::exists(target_) ? 0600 : 0666), name) {
  if (!fs::exists(target_)) return;
  const int mode = access(target_.c_str(), R_OK) == 0 ? O_RDONLY : O_WRONLY;
  const WritableFile old(::open(target_.c_str(), mode | O_CLOEXEC), name);
  Permissions::of(old.fd()).apply(file_.fd(), name);
}

int OutputFile::create(mode_t mode) const {
  return ::open(temporary_path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

void OutputFile::write_at(Index offset, std::string_view bytes) const {
  if (lseek(file_.fd(), offset, SEEK_SET) < 0) throw_write_error(name_, errno);
  write(bytes);
}

void OutputFile::copy_from(const InputFile& original, const std::map<Index, Index>& gaps) const {
  Permissions wanted = Permissions::of(file_.fd());
  wanted.narrow_to(Permissions::of(original.descriptor()));
  // A new file, because whoever has opened the empty one could go on reading it.
  unlink(temporary_path().c_str());
  const WritableFile narrow(create(0600), name_);
  if (dup3(narrow.fd(), file_.fd(), O_CLOEXEC) < 0) throw_write_error(name_, errno);
  wanted.apply(file_.fd(), name_);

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
    throw SystemError("cannot write ", name_, ": it needs at least ", size_text(bytes),
                      " and the disk has ", size_text(room),
                      " free; free some space or write to another disk");
  }
}

void OutputFile::close() {
  if (file_.fd() < 0) return;
  // After a power cut, a rename may outlive the data. That is worth the wait only if it would
  // cost the user an older file.
  if (fs::exists(target_) && fsync(file_.fd()) != 0 && errno != EINVAL) {
    throw_write_error(name_, errno);
  }
  file_.close();
}

void OutputFile::publish() const {
  if (rename(temporary_path().c_str(), target_.c_str()) != 0) throw_write_error(name_, errno);
}

void OutputFile::commit() {
  close();
  publish();
}

bool OutputFile::commit(const OutputLock& lock) {
  close();
  const Turn turn(target_);
  if (!lock.is_target_unchanged()) return false;
  publish();
  return true;
}

}  // namespace gpudist::io
