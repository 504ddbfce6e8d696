#include "io/csv/csv_sample.hpp"

#include <optional>
#include <utility>

namespace gpudist::io {
namespace {

/// Enough to get past any titles. Of wide rows, a few will do.
constexpr std::size_t kMostRows = 100;
constexpr std::size_t kLeastRows = 4;
constexpr Index kEnoughCells = 20'000;
/// What a column takes in the samples and in the table's description.
constexpr Index kBytesPerColumn = 400;

CsvSample sample_with(const InputFile& file, char delimiter, bool is_stated = false) {
  CsvSample sample{delimiter, is_stated};
  CsvCursor cursor(file, delimiter);
  bool has_numbers = false;
  Index cells = 0;
  while (sample.rows.size() < (cells < kEnoughCells ? kMostRows : kLeastRows)) {
    const CsvRecord* record = cursor.next();
    if (record == nullptr) break;
    if ((is_stated && record->line == 1) || filled_width(record->cells) == 0) continue;
    require_room_for_line(file, record->line, std::ssize(record->cells) * kBytesPerColumn);
    if (!record->is_hashed()) {
      sample.rows.emplace_back(*record);
      has_numbers = has_numbers || sample.rows.back().has_numbers();
      cells += std::ssize(record->cells);
    } else if (!has_numbers) {
      if (sample.hashed.size() == kLeastRows) sample.hashed.erase(sample.hashed.begin());
      sample.hashed.emplace_back(*record);
    }
  }
  // Where no other row has numbers, #1 and #2 are no comments but the labels of the rows.
  const auto is_row = [&](const SampleRow& row) {
    return row.has_numbers() && !(row.cells[0] + " ").starts_with("# ") &&
           (sample.rows.empty() || sample.rows.back().line < row.line);
  };
  if (!has_numbers) std::ranges::copy_if(sample.hashed, std::back_inserter(sample.rows), is_row);
  return sample;
}

/// The length of the table's numbers: in `1,5;2,5`, the semicolon does better than the comma.
Index score_of(const CsvSample& sample) {
  const Index width = table_width(sample.rows);
  Index score = 0;
  for (const SampleRow& row : sample.rows) {
    if (row.width != width || row.cells.size() < 2) continue;
    // Labels hold spaces too, so beside text those count only for want of another delimiter.
    const bool has_text = row.count(CellKind::number) < width;
    if (sample.delimiter == ' ' && has_text && row.has_other_delimiter) continue;
    score += 1;
    for (Index column = 0; column < width; ++column) {
      if (row.kinds[column] == CellKind::number) score += std::ssize(row.cells[column]);
    }
  }
  return score;
}

/// Excel's first line `sep=;`.
std::optional<char> stated_delimiter(const InputFile& file) {
  CsvCursor cursor(file, ',');
  const CsvRecord* first = cursor.next();
  std::string_view line = first != nullptr ? first->text : "";
  if (line.starts_with('"')) line.remove_prefix(1);
  const bool is_hint =
      line.size() > 4 && lower_case(line.substr(0, 4)) == "sep=" && line[4] != '\n';
  return is_hint ? std::optional(line[4]) : std::nullopt;
}

}  // namespace

SampleRow::SampleRow(const CsvRecord& record)
    : line(record.line),
      cells(record.cells.begin(), record.cells.end()),
      width(filled_width(record.cells)),
      is_quoted(has_quoted_row_number(record)),
      has_other_delimiter(record.text.find_first_of(",;\t") != std::string_view::npos) {
  for (const std::string& cell : cells) {
    kinds.push_back(parse_cell(cell) ? CellKind::number : kind_of_text(cell));
  }
}

CsvSample take_sample(const InputFile& file) {
  if (const std::optional<char> stated = stated_delimiter(file))
    return sample_with(file, *stated, true);
  CsvSample best = sample_with(file, ',');
  for (const char delimiter : {';', '\t', ' '}) {
    CsvSample other = sample_with(file, delimiter);
    if (score_of(other) > score_of(best)) best = std::move(other);
  }
  return best;
}

Index table_width(std::span<const SampleRow> rows) {
  constexpr int kLastRows = 3;  // the very last may be a note, or cut short
  Index width = 0;
  int seen = 0;
  for (auto row = rows.rbegin(); row != rows.rend() && seen < kLastRows; ++row) {
    if (!row->has_numbers() && seen > 0) break;
    if (!row->has_numbers()) continue;
    width = std::max(width, row->width);
    ++seen;
  }
  return width > 0 || rows.empty() ? width : rows.back().width;
}

bool has_quoted_row_number(const CsvRecord& record) {
  const auto is_bare_number = [](std::string_view cell) {
    return !cell.empty() && cell.data()[-1] != '"' && parse_cell(cell);  // NOLINT: within `text`
  };
  return record.starts_quoted() && parse_number<Index>(record.cells[0]) &&
         std::ranges::any_of(std::span(record.cells).subspan(1), is_bare_number);
}

}  // namespace gpudist::io
