#include "gpudist/io/csv/csv_syntax.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "gpudist/core/error.hpp"
#include "gpudist/io/input_policy.hpp"

namespace gpudist::io {
namespace {

std::string from_utf16(std::string bytes, const std::string& name) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw SystemError("cannot decode ", name, " from UTF-16: ", errno_text(errno));
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  if (unread > 0) throw InputError(name, " is cut or damaged UTF-16 text; save it again as UTF-8");
  text.resize(text.size() - room);
  return text;
}

void unify_line_ends(std::string& text) {
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (text[at + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

void refuse_long_lines(std::string_view text, const std::string& name) {
  // From each line's start, this leaps to the last line end within the limit.
  for (std::size_t start = 0; text.size() - start > kMostLineBytes;) {
    const std::size_t end = text.substr(start, kMostLineBytes + 1).rfind('\n');
    if (end == std::string_view::npos) {
      throw InputError(name, ", line ", std::ranges::count(text.substr(0, start), '\n') + 1,
                       " is longer than ", size_text(kMostLineBytes),
                       "; save the data as HDF5 or .npy");
    }
    start += end + 1;
  }
}

/// The place of the quote that closes the one at `open`; npos if there is none.
std::size_t closing_quote(std::string_view text, std::size_t open) {
  std::size_t at = text.find('"', open + 1);
  while (at != std::string_view::npos && text.substr(at + 1).starts_with('"')) {
    at = text.find('"', at + 2);
  }
  return at;
}

}  // namespace

std::string read_text(const InputFile& file) {
  std::string text = file.bytes(0, file.size);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = from_utf16(std::move(text), file.name);
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  unify_line_ends(text);
  refuse_long_lines(text, file.name);
  return text;
}

std::size_t split_record(std::string_view text, char delimiter, CsvCells& cells) {
  const bool by_spaces = delimiter == ' ';
  const auto is_padding = [&](std::size_t at) {
    return at < text.size() && (text[at] == ' ' || (text[at] == '\t' && delimiter != '\t'));
  };
  const auto skip_padding = [&](std::size_t at) {
    while (is_padding(at)) ++at;
    return at;
  };
  const auto ends_record = [&](std::size_t at) { return at == text.size() || text[at] == '\n'; };
  const auto ends_cell = [&](std::size_t at) {
    return ends_record(at) || text[at] == delimiter || (by_spaces && text[at] == '\t');
  };

  cells.clear();
  for (std::size_t at = 0;; ++at) {
    const std::size_t start = at = skip_padding(at);
    const std::size_t close =
        at < text.size() && text[at] == '"' ? closing_quote(text, at) : std::string_view::npos;
    // A quote that does not enclose a whole cell is ordinary text.
    if (close != std::string_view::npos &&
        (ends_cell(close + 1) || ends_cell(skip_padding(close + 1)))) {
      cells.push_back(text.substr(start + 1, close - start - 1));
      at = by_spaces ? close + 1 : skip_padding(close + 1);
    } else {
      while (!ends_cell(at)) ++at;
      std::size_t end = at;
      while (end > start && is_padding(end - 1)) --end;
      cells.push_back(text.substr(start, end - start));
    }
    if (ends_record(at)) return std::min(at + 1, text.size());
  }
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t at = 0; at < cell.size(); ++at) {
    text += cell[at];
    if (cell.substr(at).starts_with("\"\"")) ++at;
  }
  return text;
}

bool is_missing_value(std::string_view cell) {
  constexpr std::array kMarks{"NA", "N/A", "n/a", "#N/A", "NULL"};
  return std::ranges::count(kMarks, cell) > 0 ||
         (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')));
}

std::optional<CsvNumber> parse_cell(std::string_view cell) {
  if (const auto integer = parse_number<std::int64_t>(cell)) {
    return CsvNumber{static_cast<ExactNumber>(*integer), true};
  }
  if (const auto integer = parse_number<std::uint64_t>(cell)) {
    return CsvNumber{static_cast<ExactNumber>(*integer), true};
  }
  if (const auto real = parse_number<double>(cell)) return CsvNumber{*real, false};
  std::string text = lower_case(trimmed(cell));
  if (text == "true" || text == "false") return CsvNumber{text == "true" ? 1.0L : 0.0L, true};
  std::ranges::replace(text, ',', '.');
  constexpr std::string_view kTypesetMinus = "\u2212";
  if (text.starts_with(kTypesetMinus)) text.replace(0, kTypesetMinus.size(), "-");
  return text == cell ? std::nullopt : parse_cell(text);
}

}  // namespace gpudist::io
