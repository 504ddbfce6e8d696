#pragma once

#include <memory>
#include <string>

#include "io/files/input_file.hpp"

namespace gpudist::io {

/// A text file, a block at a time, as UTF-8 without a byte order mark and with LF line ends.
class TextReader {
 public:
  explicit TextReader(InputFile file);

  /// False at the end of the file.
  bool append_block(std::string& text);
  const InputFile& file() const { return file_; }

 private:
  InputFile file_;
  std::shared_ptr<void> utf16_;  ///< iconv's converter, if the byte order mark asks for one
  Index offset_ = 0;
  bool is_after_return_ = false;
};

/// The whole of it.
std::string read_text(const InputFile& file);

}  // namespace gpudist::io
