#include "io/files/text_reader.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <utility>

#include "gpudist/core/error.hpp"

namespace gpudist::io {

TextReader::TextReader(InputFile file) : file_(std::move(file)) {
  const std::string mark = file_.bytes(0, 3);
  if (mark == "\xef\xbb\xbf") offset_ = 3;
  if (!mark.starts_with("\xff\xfe") && !mark.starts_with("\xfe\xff")) return;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw SystemError("cannot decode ", file_.name, " from UTF-16: ", errno_text(errno));
  }
  utf16_.reset(converter, iconv_close);
}

bool TextReader::append_block(std::string& text) {
  std::string block = file_.bytes(offset_, 256 * kKiB);
  if (block.empty()) return false;
  offset_ += std::ssize(block);
  if (utf16_) {
    std::string decoded(2 * block.size(), '\0');
    char* in = block.data();
    char* out = decoded.data();
    std::size_t unread = block.size();
    std::size_t room = decoded.size();
    iconv(utf16_.get(), &in, &unread, &out, &room);
    if (unread == block.size()) {
      throw InputError(file_.name, " is cut or damaged UTF-16 text; save it again as UTF-8");
    }
    offset_ -= static_cast<Index>(unread);
    block = decoded.substr(0, decoded.size() - room);
  }
  if (is_after_return_ || block.find('\r') != std::string::npos) {
    std::size_t kept = 0;
    for (const char byte : block) {
      if (byte != '\n' || !is_after_return_) block[kept++] = byte == '\r' ? '\n' : byte;
      is_after_return_ = byte == '\r';
    }
    block.resize(kept);
  }
  text += block;
  return true;
}

std::string read_text(const InputFile& file) {
  std::string text;
  for (TextReader reader(file); reader.append_block(text);) continue;
  return text;
}

}  // namespace gpudist::io
