#include "core/scratch_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "gpudist/core/error.hpp"

namespace gpudist {

ScratchFile::ScratchFile(std::string content) : content_(std::move(content)) {
  const char* chosen = std::getenv("TMPDIR");
  folder_ = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = folder_ + "/gpudist-XXXXXX";
  const int descriptor = mkstemp(path.data());
  require(descriptor >= 0);
  unlink(path.c_str());
  std::FILE* stream = fdopen(descriptor, "w+b");
  require(stream != nullptr);
  stream_.reset(stream, &std::fclose);
}

void ScratchFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t length = write(fileno(stream_.get()), bytes.data(), bytes.size());
    if (length < 0 && errno == EINTR) continue;
    require(length > 0);
    bytes = bytes.subspan(length);
    size_ += length;
  }
}

void ScratchFile::read(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t length = pread(fileno(stream_.get()), bytes.data(), bytes.size(), offset);
    if (length < 0 && errno == EINTR) continue;
    require(length > 0);
    bytes = bytes.subspan(length);
    offset += length;
  }
}

void ScratchFile::require(bool done) const {
  if (done) return;
  throw SystemError("cannot copy ", content_, " to ", folder_, ": ", errno_text(errno),
                    "; set TMPDIR to a folder with room");
}

}  // namespace gpudist
