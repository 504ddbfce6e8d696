#include "io/csv/csv_table.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/csv/csv_sample.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

bool could_group_thousands(std::string_view number, std::size_t at) {
  const std::size_t first = number.find_first_of("0123456789");
  return first < at && at <= first + 3 && number.size() == at + 4 && number[first] != '0' &&
         number.find_first_of("eE") == std::string_view::npos;
}

void count_number(CsvColumn& column, std::string_view cell, CsvNumber number, Index line) {
  const bool is_first = column.numbers++ == 0;
  column.rises = column.rises && (is_first || number.value > column.most);
  column.least = is_first ? number.value : std::min(column.least, number.value);
  column.most = is_first ? number.value : std::max(column.most, number.value);
  if (number.is_integer) return;
  // numpy.savetxt writes 7 as 7.0e+00. From 2^53 on, such a number may have been rounded.
  const auto real = static_cast<double>(number.value);
  column.is_whole = column.is_whole && std::abs(real) < 0x1p53 && real == std::trunc(real);
  const auto* found =
      std::ranges::find_if(cell, [](char letter) { return letter == '.' || letter == ','; });
  if (found == cell.end()) return;
  CsvColumn::Mark& mark = *found == '.' ? column.point : column.comma;
  if (mark.first_line == 0) mark.first_line = line;
  mark.is_certain = mark.is_certain || !could_group_thousands(trimmed(cell), found - cell.begin());
}

void count_text(CsvColumn& column, std::string_view cell, CellKind kind) {
  column.quantities += kind == CellKind::quantity ? 1 : 0;
  if (kind != CellKind::word) return;
  const std::size_t word = std::hash<std::string_view>()(cell);
  if (column.words++ == 0) column.first_word = word;
  column.has_different_words = column.has_different_words || word != column.first_word;
}

/// As where files were joined with cat.
bool repeats(const std::vector<std::string>& header, const CsvCells& cells) {
  return !header.empty() && header.size() <= cells.size() &&
         std::equal(header.begin(), header.end(), cells.begin()) && !parse_cell(header.back());
}

}  // namespace

CsvTable::CsvTable(const InputFile& file)
    : file_(file), layout_(detect_layout(file)), columns_(layout_.columns) {
  if (choice().rows) {
    Index all = 0;
    scan(rows_, [&](const CsvRecord& /*row*/) { ++all; });
    rows_ = choice().rows_of(name(), all);
  }
  survey();
}

CsvTable::Skipped CsvTable::scan(Range range, const std::function<void(CsvRecord&)>& visit) const {
  Skipped skipped;
  Index blanks = 0;
  CsvCursor cursor(file_, layout_.delimiter);
  for (Index row = 0; row < range.end();) {
    CsvRecord* record = cursor.next();
    if (record == nullptr) break;
    if (record->line < layout_.first_line) continue;
    if (filled_width(record->cells) == 0) {
      ++blanks;
    } else if (layout_.is_comment(*record)) {
      skipped.comments += row > 0 ? 1 : 0;
    } else if (repeats(layout_.header, record->cells)) {
      ++skipped.headers;
    } else if (row++ >= range.first) {
      skipped.blanks += std::exchange(blanks, 0);
      visit(*record);
    }
  }
  return skipped;
}

void CsvTable::fit(CsvRecord& row) const {
  if (std::ssize(row.cells) < layout_.columns || filled_width(row.cells) > layout_.columns) {
    throw InputError(name(), ", line ", row.line, " has ", counted(filled_width(row.cells), "cell"),
                     ", but line ", layout_.defining_line, " has ", layout_.columns,
                     "; complete or remove the odd row", how_to_skip(row));
  }
  row.cells.resize(layout_.columns);
}

void CsvTable::survey() {
  Index count = 0;
  Index unlabelled = 0;
  std::optional<SampleRow> first;
  std::string last;
  const Skipped skipped = scan(rows_, [&](CsvRecord& row) {
    if (count++ == 0) first_line_ = row.line;
    fit(row);
    if (!first) first.emplace(row);
    last = row.text;
    last_line_ = row.line;
    unlabelled += row.cells[0].empty() ? 1 : 0;
    for (Index place = 0; place < layout_.columns; ++place) {
      const std::string_view cell = row.cells[place];
      CsvColumn& column = columns_[place];
      column.filled += cell.empty() ? 0 : 1;
      if (place == 0 && has_quoted_row_number(row)) {
        count_text(column, cell, CellKind::word);
      } else if (const std::optional<CsvNumber> number = parse_cell(cell)) {
        count_number(column, cell, *number, row.line);
      } else {
        count_text(column, cell, kind_of_text(cell));
      }
    }
  });
  rows_.count = count;
  for (const auto& [number, noun] :
       {std::pair(skipped.blanks, "blank row"), std::pair(skipped.comments, "comment"),
        std::pair(skipped.headers, "repeated header")}) {
    if (number > 0) layout_.left_out.push_back(counted(number, noun));
  }
  if (count < 2 || choice().rows || choice().shape_is_known) return;
  CsvRecord record{last, last_line_};
  split_record(last, layout_.delimiter, record.cells);
  // A spreadsheet's row of sums often has no label at all.
  if (unlabelled == 1 && count > 2 && record.cells[0].empty() && columns_[0].is_text()) {
    throw InputError(name(), ", line ", last_line_, " alone has no label, and could sum up the ",
                     "other rows; label or remove it", how_to_skip(record));
  }
  refuse_summary_row(file_, SampleRow(record), ":-1");
  refuse_summary_row(file_, *first, "1:");
}

void CsvTable::for_each_row(const std::function<void(const CsvRecord&)>& visit) const {
  Index count = 0;
  scan(rows_, [&](CsvRecord& row) {
    fit(row);
    visit(row);
    ++count;
  });
  if (count != rows()) throw InputError(name(), " changed while it was read; run this again");
}

/// The option that leaves out a faulty row, if one does.
std::string CsvTable::how_to_skip(const CsvRecord& row) const {
  if (!choice().field_prefix) return "";
  const bool may_be_header = row.line == first_line_ && !choice().header &&
                             (layout_.header.empty() || layout_.columns < std::ssize(row.cells));
  if (may_be_header) return concat(", or add ", choice().field("header"), " yes or no");
  return concat(", or leave it out with ", choice().field("rows"));
}

CsvNumber CsvTable::number_in(const CsvRecord& row, Index column) const {
  const std::string_view cell = row.cells[column];
  if (const std::optional<CsvNumber> number = parse_cell(cell)) return *number;
  const bool has_option = choice().field_prefix.has_value();
  throw InputError(name(), ", line ", row.line, ", cell ", column + 1, ": ",
                   cell.empty() ? "an empty cell" : shown(cell), " is not a number; correct it",
                   how_to_skip(row),
                   has_option ? " (" + choice().field("columns") + " leaves out its column)" : "");
}

std::vector<std::string> CsvTable::texts(Index column) const {
  std::vector<std::string> texts;
  for_each_row([&](const CsvRecord& row) { texts.push_back(unescaped(row.cells[column])); });
  return texts;
}

Index CsvTable::line_of(Index row) const {
  Index line = 0;
  scan({rows_.first + row, 1}, [&](const CsvRecord& record) { line = record.line; });
  return line;
}

void CsvTable::check_decimal_marks(const std::vector<Index>& places) const {
  struct Evidence {
    Index line = INT64_MAX, column = -1;
    bool is_certain = false;
  };
  const auto gather = [&](CsvColumn::Mark CsvColumn::*which) {
    Evidence found;
    for (const Index place : places) {
      const auto [line, is_certain] = columns_[place].*which;
      if (line > 0 && line < found.line) found = {line, place, found.is_certain};
      found.is_certain = found.is_certain || is_certain;
    }
    return found;
  };
  const auto cell_of = [&](const Evidence& evidence) {
    std::string cell;
    for_each_row([&](const CsvRecord& row) {
      if (row.line == evidence.line) cell = shown(row.cells[evidence.column]);
    });
    return cell;
  };
  const Evidence point = gather(&CsvColumn::point);
  const Evidence comma = gather(&CsvColumn::comma);
  if (point.column >= 0 && comma.column >= 0) {
    throw InputError(name(), " mixes ", cell_of(point), " (line ", point.line, ") with ",
                     cell_of(comma), " (line ", comma.line,
                     "); use one decimal mark and no thousands separators");
  }
  // Semicolons come from countries where a point may group thousands.
  const Evidence& mark = comma.column < 0 && layout_.delimiter == ';' ? point : comma;
  if (mark.column >= 0 && !mark.is_certain) {
    throw InputError(name(), ", line ", mark.line, ": ", cell_of(mark),
                     " could have a decimal mark or a thousands separator; save the file with ",
                     "commas between cells, decimal points and no thousands separators");
  }
}

void remark_left_out(const InputPolicy& policy, const std::string& file,
                     const std::vector<std::string>& parts) {
  if (!parts.empty()) policy.remark(concat("left out of ", file, ": ", listed(parts)));
}

}  // namespace gpudist::io
