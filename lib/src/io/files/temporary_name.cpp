#include "io/files/temporary_name.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "gpudist/result.hpp"

namespace gpudist::io {
namespace {

/// Batch systems announce the end of a job with the last three.
constexpr std::array kFatalSignals{SIGINT,  SIGTERM, SIGHUP,  SIGPIPE,
                                   SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2};

/// The paths to remove. Whoever takes one out of its slot removes the file.
std::array<std::atomic<const char*>, 64> slots;

/// Removes a file, or a folder of files, by calls that a signal handler may make.
void remove_path(const char* path) {
  if (unlink(path) == 0) return;
  const int folder = ::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 4096> entries{};
  for (ssize_t length = 0; (length = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < length;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      unlinkat(folder, entry->d_name, 0);
      at += entry->d_reclen;
    }
  }
  close(folder);
  rmdir(path);
}

void remove_files_and_die(int number) {
  for (auto& slot : slots) {
    if (const char* path = slot.exchange(nullptr)) remove_path(path);
  }
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
  _exit(128 + number);  // a container's first process survives its own signals
}

}  // namespace

}  // namespace gpudist::io

void gpudist::remove_temporary_files_on_signals() {
  struct sigaction action {};
  action.sa_handler = io::remove_files_and_die;
  sigfillset(&action.sa_mask);
  for (const int number : io::kFatalSignals) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    // nohup and background jobs ignore signals on purpose; services ignore SIGPIPE by default.
    if (inherited.sa_handler != SIG_IGN || number == SIGPIPE) sigaction(number, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

namespace gpudist::io {

TemporaryName::TemporaryName(std::filesystem::path path) : path_(std::move(path)) {
  // With every slot taken, only the destructor removes this file.
  for (; slot_ < slots.size(); ++slot_) {
    const char* vacant = nullptr;
    if (slots[slot_].compare_exchange_strong(vacant, path_.c_str())) break;
  }
}

TemporaryName::~TemporaryName() {
  if (slot_ < slots.size() && slots[slot_].exchange(nullptr) == nullptr) {
    // The handler is reading path_ on another thread, and is about to end the process.
    while (true) pause();
  }
  remove_path(path_.c_str());
}

}  // namespace gpudist::io
