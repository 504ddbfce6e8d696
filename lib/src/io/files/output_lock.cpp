#include "io/files/output_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <tuple>

namespace gpudist::io {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestTurn = 10s;

/// All zero if there is no such file.
struct stat state_of(const std::filesystem::path& path) {
  struct stat state {};
  lstat(path.c_str(), &state);
  return state;
}

auto version_of(const struct stat& state) {
  return std::tuple(state.st_ino, state.st_size, state.st_mtim.tv_sec, state.st_mtim.tv_nsec);
}

}  // namespace

Turn::Turn(const std::filesystem::path& target) {
  const std::filesystem::path path = hidden_beside(target, ".turn");
  // The age is measured here, because the clocks of a cluster may differ.
  auto since = std::chrono::steady_clock::now();
  struct stat holder {};
  int fd = -1;
  while ((fd = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0) {
    if (errno != EEXIST) return;  // a folder that takes no new files
    std::this_thread::sleep_for(1ms);
    const auto now = std::chrono::steady_clock::now();
    if (const struct stat state = state_of(path); version_of(state) != version_of(holder)) {
      holder = state;
      since = now;
    } else if (now - since > kLongestTurn && unlink(path.c_str()) != 0 && errno != ENOENT) {
      return;  // another user's, in a sticky folder
    }
  }
  name_.emplace(path);
  close(fd);
}

OutputLock::OutputLock(const std::string& name) : target_(writable_path(name)) {
  const std::filesystem::path path = hidden_beside(target_, ".lock");
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  struct stat held {};
  // The previous holder removes the file, and a lock on a removed file keeps nobody out.
  do {
    int fd = ::open(path.c_str(), O_RDWR | O_CREAT | kFlags, 0666);
    if (fd < 0) fd = ::open(path.c_str(), O_RDONLY | kFlags);  // another user's
    if (fd < 0) break;
    file_.emplace(fd, name);
  } while (file_->lock() && fstat(file_->fd(), &held) == 0 && held.st_ino != state_of(path).st_ino);
  name_.emplace(path);

  if (const int fd = ::open(target_.c_str(), O_RDONLY | kFlags); fd >= 0) pin_.emplace(fd, name);
  seen_ = state_of(target_);
}

bool OutputLock::is_target_unchanged() const {
  return version_of(state_of(target_)) == version_of(seen_);
}

}  // namespace gpudist::io
