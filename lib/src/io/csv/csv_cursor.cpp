#include "io/csv/csv_cursor.hpp"

#include <algorithm>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

/// A quote that is not closed so far past its line is ordinary text.
constexpr std::size_t kMostQuotedBytes = 256 * kKiB;

}  // namespace

bool CsvRecord::is_hashed() const {
  return cells[0].starts_with('#') && !starts_quoted() &&
         (cells[0].find(' ') != std::string_view::npos ||
          kind_of_text(cells[0]) != CellKind::missing);
}

std::string_view CsvCursor::lines_of(std::size_t least) {
  for (std::size_t searched = least;;) {
    const std::size_t end = buffer_.find('\n', start_ + searched);
    if (end != std::string::npos) return std::string_view(buffer_).substr(start_, end + 1 - start_);
    buffer_.erase(0, std::exchange(start_, 0));
    searched = std::max(least, buffer_.size());
    if (buffer_.size() > kMostLineBytes) {
      throw InputError(reader_.file().name, ", line ", line_, " is longer than ",
                       size_text(kMostLineBytes), "; save the data as HDF5 or .npy");
    }
    require_room_for_line(reader_.file(), line_, 4 * std::ssize(buffer_));
    if (!reader_.append_block(buffer_)) return buffer_;
  }
}

CsvRecord* CsvCursor::next() {
  std::string_view text = lines_of(0);
  if (text.empty()) return nullptr;
  const bool has_open_quote = text.find('"') != std::string_view::npos &&
                              std::ranges::count(text, '"') % 2 == 1 && !text.starts_with('#');
  // Between spaces, a lone quote is a word of a vocabulary.
  if (has_open_quote && delimiter_ != ' ') text = lines_of(text.size() + kMostQuotedBytes);
  record_.text = text.substr(0, split_record(text, delimiter_, record_.cells));
  record_.line = line_;
  line_ += has_open_quote ? std::ranges::count(record_.text, '\n') : 1;
  start_ += record_.text.size();
  return &record_;
}

void require_room_for_line(const InputFile& file, Index line, Index bytes) {
  if (may_hold(file.policy, static_cast<double>(bytes))) return;
  throw InputError(file.name, ", line ", line,
                   " is too long to read within `memory_limit`; raise that, ",
                   "or save the data as HDF5 or .npy");
}

}  // namespace gpudist::io
