#include "io/csv/csv_layout.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <set>

#include "gpudist/core/error.hpp"
#include "io/csv/csv_sample.hpp"

namespace gpudist::io {
namespace {

using Rows = std::span<const SampleRow>;
using Names = std::vector<std::string>;

/// The first row with numbers that is no title. A title such as `Year,2024` is mostly text, and is
/// unlike the table in width. Right above labelled rows, it could be one of them that lacks a cell.
Index first_row_of_numbers(Rows rows) {
  const Index width = table_width(rows);
  const auto first = std::ranges::find_if(rows, [&](const SampleRow& row) {
    const bool is_title = row.kinds[0] == CellKind::word && row.width != width &&
                          2 * row.count(CellKind::number) <= row.width;
    return row.has_numbers() && !is_title;
  });
  const bool is_doubtful = first != rows.begin() && first != rows.end() &&
                           first[-1].has_numbers() && first->starts_with_label();
  return (is_doubtful ? std::ranges::find_if(rows, &SampleRow::has_numbers) : first) - rows.begin();
}

/// word2vec starts with the number of its words and of their columns.
bool starts_with_sizes(Rows rows) {
  return rows.size() > 1 && rows[0].width == 2 && rows[1].width > 2 &&
         parse_number<Index>(rows[0].cells[0]) && rows[1].kinds[0] != CellKind::number &&
         rows[0].cells[1] == std::to_string(rows[1].width - 1);
}

Names names_in(const SampleRow& row, char delimiter) {
  Names names = row.cells;
  if (row.width == 1 && delimiter != ' ') {
    // Some programs put the whole header in a second layer of quotes.
    const std::string inner = unescaped(row.cells[0]);
    CsvCells cells;
    split_record(inner, delimiter, cells);
    names.assign(cells.begin(), cells.end());
  }
  for (std::string& name : names) {
    std::erase(name, '"');
    const bool is_quoted = name.size() > 1 && name.starts_with('\'') && name.ends_with('\'');
    if (is_quoted) name = name.substr(1, name.size() - 2);
  }
  return names;
}

Index filled_width(const Names& names) { return io::filled_width({names.begin(), names.end()}); }

bool holds_units(const SampleRow& row) {
  constexpr std::array kUnits{"nm",  "um",  "\u00b5m", "\u03bcm", "\xb5m",  "mm",     "cm",
                              "m",   "km",  "px",      "pixel",   "pixels", "micron", "microns",
                              "s",   "ms",  "g",       "kg",      "%",      "a.u.",   "photon",
                              "rad", "deg", "\u00b0",  "radians", "degrees"};
  const Index units = std::ranges::count_if(row.cells, [&](const std::string& cell) {
    return cell.starts_with('[') || cell.starts_with('(') ||
           std::ranges::count(kUnits, lower_case(cell)) > 0;
  });
  return !row.has_numbers() && units > 0 && 2 * units >= row.count(CellKind::word);
}

/// What a row has above the numbers of `data`.
Index count_above_numbers(const SampleRow& row, const SampleRow& data, CellKind kind) {
  Index count = 0;
  for (Index column = 0; column < std::min(row.width, data.width); ++column) {
    count += row.kinds[column] == kind && data.kinds[column] == CellKind::number ? 1 : 0;
  }
  return count;
}

/// `None,None` and `5%,7%` have no numbers, and are no names either.
bool is_faulty_data(const SampleRow& row, const SampleRow& data) {
  const Index faults = count_above_numbers(row, data, CellKind::missing) +
                       count_above_numbers(row, data, CellKind::quantity);
  return row.width == data.width && !holds_units(row) && faults > 0 &&
         faults >= count_above_numbers(row, data, CellKind::word);
}

/// The names that a row gives to the columns of `data`, if it fits them.
std::optional<Names> header_for(const SampleRow& data, const SampleRow& row, char delimiter,
                                const TableChoice& choice) {
  if (row.has_numbers()) return std::nullopt;
  Names names = names_in(row, delimiter);
  const Index width = filled_width(names);
  const bool is_label_only = std::ssize(row.cells) >= data.width && row.width < data.width &&
                             count_above_numbers(row, data, CellKind::word) == 0;
  if (width < std::min<Index>(2, data.width) || is_label_only) return std::nullopt;
  if (std::ssize(names) >= data.width && width <= std::ssize(data.cells)) {
    names.resize(std::max(width, data.width));
    return names;
  }
  if (width != row.width || width + 1 != data.width || choice.header == false) return std::nullopt;
  // R gives its column of row names no cell in the header. Unless those are told from data, the
  // header stays too short, and the first row is refused.
  names.resize(width);
  if (data.starts_with_label() || choice.header == true) names.insert(names.begin(), "");
  const bool may_be_header = std::ssize(names) > width || parse_number<Index>(data.cells[0]);
  return may_be_header ? std::optional(names) : std::nullopt;
}

/// Columns may have numbers for names, such as years. The cell above the labels shows that.
bool starts_with_numeric_header(Rows rows) {
  const SampleRow& first = rows[0];
  const Rows below = rows.subspan(1);
  const bool has_labels = !below.empty() && below[0].starts_with_label();
  if (first.width < 2) return false;
  if (!first.cells[0].empty()) {
    constexpr std::array kCorners{"name", "label", "sample"};
    return !below.empty() &&
           (names_identifiers(first.cells[0]) ||
            (has_labels && std::ranges::count(kCorners, header_key(first.cells[0])) > 0));
  }
  Names labels;
  for (const SampleRow& row : below) labels.push_back(row.cells[0]);
  return has_labels || (labels.size() > 1 && are_positions(labels)) ||
         are_positions(std::span(first.cells).subspan(1, first.width - 1));
}

/// The last comment above the data, if it has a different word for each column.
Names commented_header(const CsvSample& sample, const SampleRow& data, const CsvLayout& layout) {
  const auto is_above = [&](const SampleRow& row) { return row.line < data.line; };
  const auto last = std::find_if(sample.hashed.rbegin(), sample.hashed.rend(), is_above);
  if (last == sample.hashed.rend() || last->has_numbers()) return {};
  const std::string text = join(last->cells, {&layout.delimiter, 1}).substr(1);
  CsvCells cells;
  for (const char delimiter : {layout.delimiter, ',', ' '}) {
    split_record(text, delimiter, cells);
    cells.resize(io::filled_width(cells));
    if (std::ssize(cells) == data.width &&
        std::set(cells.begin(), cells.end()).size() == cells.size()) {
      return {cells.begin(), cells.end()};
    }
  }
  return {};
}

/// The places of the header and of the first row of data among the sample's rows.
struct Head {
  std::optional<Index> header;
  Index data = 0;
};

/// The header is the nearest row above the data that fits them, unless that holds the units of
/// another. All else below the header is data, so that a faulty row is refused and not skipped.
Head find_header(Rows rows, Index numbers, const TableChoice& choice, CsvLayout& layout) {
  Head head{.data = numbers};
  while (head.data > 0 && is_faulty_data(rows[head.data - 1], rows[numbers])) --head.data;
  for (Index above = head.data - 1; above >= 0; --above) {
    std::optional<Names> names = header_for(rows[numbers], rows[above], layout.delimiter, choice);
    if (!names) continue;
    if (head.header && above + 1 < *head.header) break;
    head.header = above;
    layout.header = std::move(*names);
    if (!holds_units(rows[above])) break;
  }
  if (!head.header) return head;
  const bool has_units = *head.header + 1 < head.data && holds_units(rows[*head.header + 1]);
  if (has_units) layout.units = names_in(rows[*head.header + 1], layout.delimiter);
  head.data = *head.header + (has_units ? 2 : 1);
  if (choice.header != false) return head;
  layout.header = layout.units = {};
  return {.data = *head.header};
}

Head find_head(const CsvSample& sample, const InputFile& file, CsvLayout& layout) {
  const Rows rows = sample.rows;
  const TableChoice& choice = file.table;
  if (starts_with_sizes(rows)) return {.data = 1};
  const Index numbers = first_row_of_numbers(rows);
  Head head;
  bool is_header = choice.header == true;
  if (numbers == std::ssize(rows)) {
    // Without numbers, the first full row is the header if it has names.
    head.data = std::ranges::find(rows, table_width(rows), &SampleRow::width) - rows.begin();
    is_header = choice.header.value_or(rows[head.data].count(CellKind::word) > 0);
  } else if (head = find_header(rows, numbers, choice, layout); head.header) {
    return head;
  } else if (choice.header != false) {
    const Rows table = rows.subspan(head.data);
    const bool is_doubtful = may_be_names(table);
    layout.header = commented_header(sample, table[0], layout);
    is_header =
        (is_header && (is_doubtful || layout.header.empty())) || starts_with_numeric_header(table);
    layout.is_header_tentative = !is_header && !layout.header.empty();
    if (is_doubtful && !is_header && !choice.shape_is_known) refuse_first_row(file, table[0]);
  }
  if (!is_header) return head;
  layout.header = names_in(rows[head.data], layout.delimiter);
  layout.header.resize(filled_width(layout.header));
  return {head.data, head.data + 1};
}

}  // namespace

std::string CsvLayout::unit_of(Index column) const {
  std::string_view unit = header[column];
  unit.remove_prefix(std::min(unit.find_first_of("[("), unit.size()));
  if (unit.empty() && !units.empty()) unit = units[column];
  if (unit.starts_with('[') || unit.starts_with('(')) unit.remove_prefix(1);
  return std::string(trimmed(unit.substr(0, unit.find_first_of("])"))));
}

bool CsvLayout::is_comment(const CsvRecord& record) const {
  if (!record.is_hashed()) return false;
  if (std::ssize(labelled_row) != io::filled_width(record.cells) ||
      record.cells[0].starts_with("# ")) {
    return true;
  }
  for (std::size_t column = 1; column < labelled_row.size(); ++column) {
    const std::string_view cell = record.cells[column];
    const bool is_word = !parse_cell(cell) && kind_of_text(cell) == CellKind::word;
    if (labelled_row[column] == CellKind::number && is_word) return true;
  }
  return false;
}

CsvLayout detect_layout(const InputFile& file) {
  const CsvSample sample = take_sample(file);
  const Rows rows = sample.rows;
  if (rows.empty()) return {.first_line = INT64_MAX};
  CsvLayout layout{sample.delimiter};
  const Head head = find_head(sample, file, layout);

  const SampleRow& defining = rows[head.header.value_or(head.data)];
  layout.columns = head.header ? std::ssize(layout.header) : defining.width;
  layout.defining_line = defining.line;
  layout.first_line = head.data > 0 ? rows[head.data - 1].line + 1 : 1;
  if (sample.is_delimiter_stated) layout.first_line = std::max<Index>(layout.first_line, 2);
  if (!layout.units.empty()) layout.units.resize(layout.columns);
  if (head.data < std::ssize(rows) && rows[head.data].starts_with_label()) {
    layout.labelled_row = rows[head.data].kinds;
    layout.labelled_row.resize(layout.columns);
  }
  if (const Index titles = head.header.value_or(head.data); titles > 0) {
    layout.left_out.push_back(counted(titles, "title line"));
  }
  if (head.header) layout.left_out.emplace_back("the header");
  if (!layout.units.empty()) layout.left_out.emplace_back("the row of units");
  return layout;
}

bool names_identifiers(std::string_view name) {
  constexpr std::array kNames{"id",       "index", "idx",    "row",      "rowid",
                              "rownames", "uid",   "userid", "sampleid", "objectid"};
  const std::string key = header_key(name);
  if (std::ranges::count(kNames, key) > 0 || key.starts_with("unnamed:0")) return true;
  if (name.size() < 3 || !key.ends_with("id")) return false;
  const auto before = static_cast<unsigned char>(name[name.size() - 3]);
  return std::isalpha(before) == 0 || (std::islower(before) != 0 && name[name.size() - 2] == 'I');
}

bool are_positions(std::span<const std::string> names) {
  Index position = 0;
  return std::ranges::all_of(
      names, [&](const std::string& name) { return name == std::to_string(position++); });
}

}  // namespace gpudist::io
