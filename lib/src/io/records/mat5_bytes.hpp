#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/scratch_file.hpp"
#include "io/files/input_file.hpp"

namespace gpudist::io {

[[noreturn]] void refuse_damaged_mat5(const std::string& name);

/// A stretch of a MAT file, read at any offset and by any thread. A deflated one is inflated when
/// more than its start is first read: into memory or, beyond the memory limit, into a scratch file.
class MatBytes {
 public:
  /// `start` and `stored` count bytes of the file.
  MatBytes(InputFile file, Index start, Index stored, bool is_big_endian, bool is_deflated);

  bool is_big_endian() const { return is_big_endian_; }
  const InputPolicy& policy() const { return file_.policy; }
  Index stored() const { return stored_; }

  /// Refuses the file if the stretch ends sooner.
  void read(Index offset, Index count, void* out) const;
  Index word_at(Index offset) const;

 private:
  void inflate_all() const;

  InputFile file_;
  Index start_;
  Index stored_;
  bool is_big_endian_;
  bool is_deflated_;
  std::vector<std::byte> head_;  ///< enough to list a variable

  mutable std::mutex mutex_;
  mutable bool is_inflated_ = false;
  mutable std::vector<std::byte> held_;
  mutable std::optional<ScratchFile> spilled_;
};

}  // namespace gpudist::io
