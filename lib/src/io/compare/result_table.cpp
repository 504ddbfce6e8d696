#include "io/compare/result_table.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist::io {

ResultTable::ResultTable(const InputFile& file) : name_(file.name), text_(read_text(file)) {
  if (trimmed(text_).empty()) throw InputError(name_, " is empty; check the step that wrote it");
  const std::string_view first_line = text().substr(0, text_.find('\n'));
  for (const char separator : {' ', ',', ';', '\t'}) {
    if (first_line.find(separator) != std::string_view::npos) separator_ = separator;
  }
  CsvCells cells;
  const std::size_t end = split_record(text_, separator_, cells);
  columns_ = std::ssize(cells);
  if (std::ranges::any_of(cells, [](auto cell) { return parse_cell(cell).has_value(); })) return;
  header_end_ = end;
  for (const std::string_view cell : cells) header_.push_back(unescaped(cell));
}

bool ResultTable::is_match_list() const {
  const std::string_view names = text().substr(0, text_.find('\n'));
  std::string_view match = text().substr(std::min(names.size() + 1, text_.size()));
  match = match.substr(0, match.find('\n'));
  const bool is_match = std::ranges::count(match, ' ') == 1 &&
                        match.find_first_not_of("0123456789 ") == std::string_view::npos;
  return std::ranges::count(names, ' ') == 1 && (match.empty() || is_match);
}

bool ResultTable::next(Row& row) const {
  const std::size_t start = std::max(row.end, header_end_);
  if (text_.find_first_not_of('\n', start) == std::string::npos) return false;
  row.line = std::max<Index>(row.line, 1) +
             std::ranges::count(text().substr(row.start, start - row.start), '\n');
  row.start = start;
  row.end = start + split_record(text().substr(start), separator_, row.cells);
  return true;
}

std::string ResultTable::as_name(std::string_view cell) const {
  std::size_t start = cell.data() - text_.data();
  std::size_t end = start + cell.size();
  if (start > 0 && text_[start - 1] == '"') return unescaped(cell);
  const auto is_padding = [&](char letter) {
    return separator_ != ' ' && letter != separator_ && (letter == ' ' || letter == '\t');
  };
  while (start > 0 && is_padding(text_[start - 1])) --start;
  while (is_padding(text_[end])) ++end;
  return text_.substr(start, end - start);
}

std::optional<CsvNumber> result_number(std::string_view cell) {
  const bool is_padded = cell.size() > 1 && cell[0] == '0' && cell[1] >= '0' && cell[1] <= '9';
  return is_padded ? std::nullopt : parse_cell(cell);
}

}  // namespace gpudist::io
