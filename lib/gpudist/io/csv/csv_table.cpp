#include "gpudist/io/csv/csv_table.hpp"

#include <algorithm>
#include <utility>

#include "gpudist/core/error.hpp"

namespace gpudist::io {
namespace {

/// The first numbers of a file that have one decimal mark.
struct MarkEvidence {
  std::string_view first;
  Index line = 0;
  bool is_certain = false;  ///< some number's mark cannot be a thousands separator
};

bool could_group_thousands(std::string_view number, char mark) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const std::size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number.size() == at + 4 && number[0] != '0' &&
         number.find_first_of("eE") == std::string_view::npos;
}

void gather(MarkEvidence& evidence, char mark, const CsvRecord& row, const CsvCells& cells) {
  if (evidence.is_certain || row.text.find(mark) == std::string_view::npos) return;
  for (const std::string_view cell : cells) {
    if (std::ranges::find(cell, mark) == cell.end() || !parse_cell(cell)) continue;
    if (evidence.first.empty()) evidence = {cell, row.line};
    evidence.is_certain = evidence.is_certain || !could_group_thousands(trimmed(cell), mark);
  }
}

void check_marks(const CsvTable& table, const MarkEvidence& point, const MarkEvidence& comma) {
  if (!point.first.empty() && !comma.first.empty()) {
    throw InputError(table.name, " mixes '", point.first, "' (line ", point.line, ") with '",
                     comma.first, "' (line ", comma.line,
                     "); use one decimal mark and no thousands separators");
  }
  // Semicolons come from countries where a point may group thousands.
  const MarkEvidence& mark = comma.first.empty() && table.delimiter == ';' ? point : comma;
  if (!mark.first.empty() && !mark.is_certain) {
    throw InputError(table.name, ", line ", mark.line, ": '", mark.first,
                     "' could have a decimal mark or a thousands separator; save the file with ",
                     "commas between cells, decimal points and no thousands separators");
  }
}

/// A cell as a message can show it: short, and on one line.
std::string shown(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  std::string text(cell.substr(0, kLongest));
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return concat("'", text, cell.size() > kLongest ? "...'" : "'");
}

}  // namespace

CsvTable read_csv(const InputFile& file) {
  const auto text = std::make_shared<const std::string>(read_text(file));
  CsvLayout layout = detect_layout(*text);
  CsvTable table{file.name, text, layout.rows.delimiter, std::move(layout.header), layout.columns};
  table.units = std::move(layout.units);
  MarkEvidence point;
  MarkEvidence comma;
  CsvCells cells;
  while (const std::optional<CsvRecord> row = layout.rows.next(cells)) {
    if (std::ssize(cells) < table.columns || filled_width(cells) > table.columns) {
      throw InputError(table.name, ", line ", row->line, " has ",
                       counted(filled_width(cells), "cell"), ", but line ", layout.defining_line,
                       " has ", table.columns, "; complete or remove the odd row");
    }
    gather(point, '.', *row, cells);
    gather(comma, ',', *row, cells);
    table.rows.push_back(*row);
  }
  check_marks(table, point, comma);
  return table;
}

void split_row(const CsvTable& table, const CsvRecord& row, CsvCells& cells) {
  split_record(row.text, table.delimiter, cells);
  cells.resize(table.columns);
}

std::string header_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '\t' || letter == '_'; });
  return key;
}

std::optional<Index> find_column(const CsvTable& table, std::string_view name) {
  const auto found = std::ranges::find(table.header, header_key(name), header_key);
  if (found == table.header.end()) return std::nullopt;
  return found - table.header.begin();
}

CsvNumber number_in(const CsvTable& table, const CsvRecord& row, const CsvCells& cells,
                    Index column) {
  if (const std::optional<CsvNumber> number = parse_cell(cells[column])) return *number;
  throw InputError(table.name, ", line ", row.line, ", cell ", column + 1, ": ",
                   cells[column].empty() ? "an empty cell" : shown(cells[column]),
                   " is not a number; correct it or remove the row");
}

}  // namespace gpudist::io
