#pragma once

#include <string>
#include <string_view>

#include "io/csv/csv_syntax.hpp"

namespace gpudist::io {

/// A line, or several if a quoted cell holds line ends. The views last until the next is read.
struct CsvRecord {
  std::string_view text;
  Index line = 0;  ///< where it starts, from 1
  CsvCells cells;

  bool starts_quoted() const { return trimmed(text).starts_with('"'); }
  /// Whether it starts with # and so may be a comment. An error such as #N/A starts a row.
  bool is_hashed() const;
};

/// Goes through the records of a file of any size.
class CsvCursor {
 public:
  CsvCursor(const InputFile& file, char delimiter) : reader_(file), delimiter_(delimiter) {}

  /// Null at the end of the file.
  CsvRecord* next();

 private:
  /// The unread text up to the first line end from `least` bytes on, or to the end of the file.
  std::string_view lines_of(std::size_t least);

  TextReader reader_;
  char delimiter_;
  std::string buffer_;
  std::size_t start_ = 0;
  Index line_ = 1;
  CsvRecord record_;
};

/// Refuses a line that takes `bytes` to read, if the memory limit has no room for them.
void require_room_for_line(const InputFile& file, Index line, Index bytes);

}  // namespace gpudist::io
