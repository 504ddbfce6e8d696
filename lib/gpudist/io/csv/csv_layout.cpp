#include "gpudist/io/csv/csv_layout.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "gpudist/core/text.hpp"

namespace gpudist::io {
namespace {

/// Enough to get past any titles.
constexpr std::size_t kSampleRecords = 100;

/// A spreadsheet's error, such as #N/A or #REF!, starts a row of data.
bool starts_comment(std::string_view line) {
  const std::size_t letters = line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1);
  const bool is_error =
      letters > 1 && letters < line.size() && std::string_view("/!?").find(line[letters]) < 3;
  return line.starts_with('#') && !is_error;
}

struct Sample {
  CsvCursor before;
  Index line = 0;
  CsvCells cells;
  Index width = 0;
  Index numbers = 0;
};

std::vector<Sample> take_samples(CsvCursor cursor) {
  std::vector<Sample> samples;
  while (samples.size() < kSampleRecords) {
    Sample sample{cursor};
    const std::optional<CsvRecord> record = cursor.next(sample.cells);
    if (!record) break;
    sample.line = record->line;
    sample.width = filled_width(sample.cells);
    sample.numbers = std::ranges::count_if(
        sample.cells, [](std::string_view cell) { return parse_cell(cell).has_value(); });
    samples.push_back(std::move(sample));
  }
  return samples;
}

/// How much of the text a delimiter cuts into numbers: in `1,5;2,5`, the semicolon does better.
Index delimiter_score(const CsvCursor& cursor) {
  Index score = 0;
  for (const Sample& sample : take_samples(cursor)) {
    // Names hold spaces too, so those count only between numbers.
    if (sample.cells.size() < 2 || (cursor.delimiter == ' ' && sample.numbers < sample.width)) {
      continue;
    }
    ++score;
    for (const std::string_view cell : sample.cells) {
      if (parse_cell(cell)) score += std::ssize(cell);
    }
  }
  return score;
}

CsvCursor choose_delimiter(std::string_view text) {
  const std::string first_line = lower_case(text.substr(0, text.find('\n')));
  for (const std::string_view prefix : {"sep=", "\"sep="}) {  // Excel's hint
    if (first_line.starts_with(prefix) && first_line.size() > prefix.size()) {
      return {text.substr(first_line.size()), text[prefix.size()]};
    }
  }
  CsvCursor best{text};
  Index best_score = 0;
  for (const char delimiter : {',', ';', '\t', ' '}) {
    const Index score = delimiter_score({text, delimiter});
    if (score <= best_score) continue;
    best.delimiter = delimiter;
    best_score = score;
  }
  return best;
}

/// A header has no numbers. A title may, if it starts with text, is narrower than the table and
/// lies above the header. All else is data, so that a mistake in the first row is not skipped.
std::vector<Sample>::const_iterator find_data(const std::vector<Sample>& samples, Index width) {
  bool is_below_header = false;
  for (auto sample = samples.begin(); sample != samples.end(); ++sample) {
    const CsvCells& cells = sample->cells;
    if (std::ranges::count_if(cells, is_missing_value) == width) return sample;
    if (sample->numbers == 0 || (cells[0].empty() && counts_from_zero(cells, 1))) {
      is_below_header = is_below_header || sample->width == width;
    } else if (is_below_header || cells[0].empty() || parse_cell(cells[0]) ||
               sample->width >= width) {
      return sample;
    }
  }
  return samples.end();
}

std::vector<std::string> header_names(const Sample& sample, char delimiter) {
  CsvCells cells = sample.cells;
  const std::string inner = unescaped(cells[0]);
  // Some programs put the whole header in a second layer of quotes.
  if (sample.width == 1 && delimiter != ' ') split_record(inner, delimiter, cells);
  std::vector<std::string> names(cells.begin(), cells.begin() + filled_width(cells));
  for (std::string& name : names) std::erase(name, '"');
  return names;
}

bool is_unit(std::string_view cell) {
  constexpr std::array kUnits{"nm",  "um",      "\u00b5m", "\u03bcm", "\xb5m",  "mm",
                              "m",   "px",      "pixel",   "pixels",  "micron", "microns",
                              "rad", "radians", "deg",     "degrees", "a.u.",   "-"};
  return cell.starts_with('[') || cell.starts_with('(') ||
         std::ranges::count(kUnits, lower_case(cell)) > 0;
}

/// Whether a row of text describes the names above it. Names do not repeat, and units often do.
bool holds_units(const Sample& sample) {
  std::unordered_set<std::string_view> seen;
  return std::ranges::any_of(sample.cells, [&](std::string_view cell) {
    return is_unit(cell) || (!cell.empty() && !seen.insert(cell).second);
  });
}

}  // namespace

std::optional<CsvRecord> CsvCursor::next(CsvCells& cells) {
  while (!rest.empty()) {
    const std::string_view first_line = rest.substr(0, rest.find('\n'));
    const bool is_comment = starts_comment(trimmed(first_line));
    const std::size_t length =
        is_comment ? first_line.size() + 1 : split_record(rest, delimiter, cells);
    const CsvRecord record{rest.substr(0, length), line};
    rest.remove_prefix(record.text.size());
    line += length == first_line.size() + 1 ? 1 : std::ranges::count(record.text, '\n');
    if (!is_comment && filled_width(cells) > 0) return record;
  }
  return std::nullopt;
}

Index filled_width(const CsvCells& cells) {
  Index width = std::ssize(cells);
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

bool counts_up(const CsvCells& cells, std::size_t first, Index start) {
  for (std::size_t column = first; column < cells.size(); ++column) {
    if (cells[column] != std::to_string(start + column - first)) return false;
  }
  return true;
}

CsvLayout detect_layout(std::string_view text) {
  const CsvCursor start = choose_delimiter(text);
  const std::vector<Sample> samples = take_samples(start);
  if (samples.empty()) return {.rows = start};
  const Index table_width = samples[samples.size() * 3 / 4].width;
  auto first_row = find_data(samples, table_width);
  if (first_row == samples.end()) {
    // In a table without numbers, the first full record is the header.
    first_row = std::ranges::find(samples, table_width, &Sample::width) + 1;
  }

  const bool has_rows = first_row != samples.end();
  CsvLayout layout{.rows = has_rows ? first_row->before : CsvCursor{{}, start.delimiter}};
  if (has_rows) {
    layout.columns = first_row->width;
    layout.defining_line = first_row->line;
  }
  // The header is the nearest record above the data that is as wide as they are, unless that
  // holds the units of another.
  for (auto above = std::make_reverse_iterator(first_row); above != samples.rend(); ++above) {
    std::vector<std::string> names = header_names(*above, start.delimiter);
    const Index width = std::ssize(names);
    const bool fits =
        !has_rows || (width >= first_row->width && width <= std::ssize(first_row->cells));
    const bool is_nearest = above.base() == first_row;
    if (fits) layout = {std::move(names), width, above->line, layout.rows};
    if (fits && !is_nearest && holds_units(first_row[-1])) {
      layout.units = header_names(first_row[-1], start.delimiter);
    }
    if (fits && !(is_nearest && holds_units(*above))) break;
  }
  return layout;
}

}  // namespace gpudist::io
