#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// A file in $TMPDIR that has no name, so that nothing is left of it however the process ends.
class ScratchFile {
 public:
  /// `content` says in messages what it is for.
  explicit ScratchFile(std::string content);

  Index size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void read(Index offset, std::span<std::byte> bytes) const;
  /// Keeps the file alive after this object. It is written past the stream's buffer.
  const std::shared_ptr<std::FILE>& stream() const { return stream_; }

 private:
  void require(bool done) const;

  std::string content_;
  std::string folder_;
  std::shared_ptr<std::FILE> stream_;
  Index size_ = 0;
};

}  // namespace gpudist
