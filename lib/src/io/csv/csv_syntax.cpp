#include "io/csv/csv_syntax.hpp"

#include <algorithm>
#include <array>

namespace gpudist::io {
namespace {

/// The place of the quote that closes the one at `open`; npos if there is none.
std::size_t closing_quote(std::string_view text, std::size_t open) {
  std::size_t at = text.find('"', open + 1);
  while (at != std::string_view::npos && text.substr(at + 1).starts_with('"')) {
    at = text.find('"', at + 2);
  }
  return at;
}

/// What R, Python or a spreadsheet writes in place of a value.
bool is_missing_value(std::string_view cell) {
  constexpr std::array kMarks{"na",   "n/a", "n.a.",    "#n/a", "<na>", "null",
                              "none", "nil", "missing", "-",    "?",    "."};
  return std::ranges::count(kMarks, lower_case(cell)) > 0 ||
         (cell.size() > 4 && cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')));
}

/// A number with a unit, a currency, brackets or thousands separators. Dates, times and the names
/// of files go on differently after their first digits.
bool is_quantity(std::string_view cell) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t start = cell.find_first_not_of("+-([<>=~. $\u20ac\u00a3\u00a5\u2212");
  if (start == std::string_view::npos || start != cell.find_first_of(kDigits)) return false;
  const std::size_t end = cell.find_first_not_of("0123456789.,' \u00a0\u202f", start);
  if (end == std::string_view::npos) return true;
  const std::string_view number = cell.substr(start, end - start);
  if (number.ends_with('.') || cell[end] == '_') return false;
  const bool has_fraction = std::ranges::count(number, '.') == 1;
  const std::size_t more = cell.find_first_of("0123456789 ", end);
  return has_fraction || more == std::string_view::npos || cell.substr(more - 1) == "m2";
}

}  // namespace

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
  if (text.ends_with(',')) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  constexpr std::string_view kTypesetMinus = "\u2212";
  if (text.starts_with(kTypesetMinus)) text.replace(0, kTypesetMinus.size(), "-");
  return text == cell ? std::nullopt : parse_cell(text);
}

CellKind kind_of_text(std::string_view cell) {
  if (cell.empty()) return CellKind::empty;
  if (is_missing_value(cell)) return CellKind::missing;
  return is_quantity(cell) ? CellKind::quantity : CellKind::word;
}

Index filled_width(const CsvCells& cells) {
  Index width = std::ssize(cells);
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

std::string shown(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  std::string text(cell.substr(0, kLongest));
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return concat("'", text, cell.size() > kLongest ? "...'" : "'");
}

}  // namespace gpudist::io
