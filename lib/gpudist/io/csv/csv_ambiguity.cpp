#include "gpudist/io/csv/csv_ambiguity.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <functional>
#include <limits>
#include <span>

#include "gpudist/core/error.hpp"
#include "gpudist/io/input_policy.hpp"

namespace gpudist::io {
namespace {

/// A run of this many numbers in order is no accident.
constexpr Index kTellingRun = 8;

template <class... Parts>
void warn(const CsvTable& table, const Parts&... parts) {
  input_policy().warn(concat(table.name, parts...));
}

/// A row that starts with a label.
struct LabelledRow {
  bool is_scale = true;  ///< its numbers rise or fall throughout, as wavelengths do
  Index integers = 0;
  ExactNumber least = std::numeric_limits<ExactNumber>::infinity();
  ExactNumber most = -least;
  bool label_has_digit = false;
};

LabelledRow study(const CsvTable& table, const CsvRecord& row) {
  CsvCells cells;
  split_row(table, row, cells);
  LabelledRow found{.label_has_digit = cells[0].find_first_of("0123456789") != std::string::npos};
  bool rises = true;
  bool falls = true;
  for (Index column = 1; column < table.columns; ++column) {
    const CsvNumber number = number_in(table, row, cells, column);
    rises = rises && number.value > found.most;
    falls = falls && number.value < found.least;
    found.least = std::min(found.least, number.value);
    found.most = std::max(found.most, number.value);
    found.integers += number.is_integer ? 1 : 0;
  }
  found.is_scale = rises || falls;
  return found;
}

/// Whether the first row differs from all the others in its notation, its label or its range.
bool stands_apart(const CsvTable& table, const LabelledRow& first) {
  LabelledRow rest{.label_has_digit = true};
  for (const CsvRecord& record : std::span(table.rows).subspan(1)) {
    const LabelledRow row = study(table, record);
    rest.integers = std::max(rest.integers, row.integers);
    rest.least = std::min(rest.least, row.least);
    rest.most = std::max(rest.most, row.most);
    rest.label_has_digit = rest.label_has_digit && row.label_has_digit;
  }
  if (first.integers == table.columns - 1 && rest.integers == 0) return true;
  if (table.rows.size() < 3) return false;
  const ExactNumber gap = std::max(first.least - rest.most, rest.least - first.most);
  return (rest.label_has_digit && !first.label_has_digit) || gap > 2 * (rest.most - rest.least);
}

/// Whether a column changes by the same step from each row to the next, and `accept` takes its
/// first value and that step. It needs two rows.
bool is_even(const CsvTable& table, Index column,
             const std::function<bool(ExactNumber first, ExactNumber step)>& accept) {
  CsvCells cells;
  const auto value = [&](Index row) {
    split_row(table, table.rows[row], cells);
    return number_in(table, table.rows[row], cells, column).value;
  };
  const ExactNumber first = value(0);
  const ExactNumber step = value(1) - first;
  if (!accept(first, step)) return false;
  for (Index row = 2; row < std::ssize(table.rows); ++row) {
    if (value(row) != first + step * row) return false;
  }
  return true;
}

/// x and y are of one family, and so are c1 and c2.
bool are_of_one_family(std::string first, std::string second) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  std::erase_if(first, is_digit);
  std::erase_if(second, is_digit);
  return first == second || first == "x" || (first == "a" && second == "b");
}

/// "id", "Sample ID", "image_id" and "imageId", but not "acid".
bool names_identifiers(const std::string& name) {
  constexpr std::array kNames{"id", "index", "idx", "row", "unnamed:0"};
  if (std::ranges::count(kNames, header_key(name)) > 0) return true;
  if (name.size() < 3 || !lower_case(name).ends_with("id")) return false;
  const auto before = static_cast<unsigned char>(name[name.size() - 3]);
  return std::isalpha(before) == 0 || (std::islower(before) != 0 && name[name.size() - 2] == 'I');
}

bool holds_integers(const CsvTable& table, Index column) {
  CsvCells cells;
  return std::ranges::all_of(table.rows, [&](const CsvRecord& row) {
    split_row(table, row, cells);
    const std::optional<CsvNumber> number = parse_cell(cells[column]);
    return number && number->value == std::trunc(number->value);
  });
}

void warn_of_empty_row(const CsvTable& table) {
  const auto holds_cells = [&](std::string_view line) {
    return !trimmed(line).starts_with('#') &&
           line.find_first_of(std::string{table.delimiter, '"'}) < line.size();
  };
  for (std::size_t row = 1; row < table.rows.size() && table.delimiter != ' '; ++row) {
    const std::string_view above = table.rows[row - 1].text;
    const std::vector<std::string> skipped =
        split({above.data() + above.size(), table.rows[row].text.data()}, '\n');
    const auto empty = std::ranges::find_if(skipped, holds_cells);
    if (empty == skipped.end()) continue;
    warn(table, ", line ", table.rows[row].line - (skipped.end() - empty),
         " has only empty cells; such rows are skipped, and do not count in the indices of later "
         "ones");
    return;
  }
}

void warn_of_totals(const CsvTable& table) {
  constexpr std::array kTitles{"total", "totals", "grandtotal", "sum", "mean", "average"};
  if (table.rows.size() < 2) return;
  CsvCells cells;
  split_row(table, table.rows.back(), cells);
  if (std::ranges::count(kTitles, header_key(cells[0])) == 0) return;
  warn(table, ", line ", table.rows.back().line, ": the row '", cells[0],
       "' is read as data; remove it if it sums up the others");
}

bool has_small_integer(const CsvTable& table, const CsvRecord& row) {
  CsvCells cells;
  split_row(table, row, cells);
  return std::ranges::any_of(cells, [](std::string_view cell) {
    const std::optional<CsvNumber> number = parse_cell(cell);
    return number && number->is_integer && std::abs(number->value) <= UINT8_MAX;
  });
}

}  // namespace

void refuse_numbered_header(const CsvTable& table) {
  if (!table.header.empty() || table.rows.empty() || table.columns < 2) return;
  CsvCells cells;
  split_row(table, table.rows[0], cells);
  if (!counts_from_zero(cells, 0)) return;
  const auto below = std::span(table.rows).subspan(1);
  if (below.empty() && table.columns < kTellingRun) return;  // one pose, or a few weights
  if (!below.empty()) {
    split_row(table, below[0], cells);
    if (counts_up(cells, 0, table.columns)) return;  // numpy.arange, reshaped
  }
  const auto is_alike = [&](const CsvRecord& row) { return has_small_integer(table, row); };
  if (table.columns < kTellingRun && std::ranges::any_of(below, is_alike)) {
    return warn(table, ", line ", table.rows[0].line, ": 0, 1, ... is read as data; remove the ",
                "line if it is a header (header=False in pandas)");
  }
  throw InputError(table.name, ", line ", table.rows[0].line, ": 0, 1, 2, ... could be column ",
                   "names or data; remove the line if it is a header (header=False in pandas), ",
                   "or else put a row of names above it");
}

void refuse_scale_header(const CsvTable& table) {
  if (table.columns < 3 || table.rows.size() < 2) return;
  const LabelledRow first = study(table, table.rows[0]);
  if (!first.is_scale) return;
  const bool is_long = table.columns > kTellingRun && !study(table, table.rows[1]).is_scale;
  if (!is_long) {
    if (!stands_apart(table, first)) return;
    return warn(table, ", line ", table.rows[0].line, " is read as data; if it is a header, ",
                "write 'name' in its first cell");
  }
  throw InputError(table.name, ", line ", table.rows[0].line, " could be column names or data; ",
                   "if it is a header, write 'name' in its first cell, or else put a row of ",
                   "names above it");
}

void warn_of_row_numbers(const CsvTable& table) {
  if (table.columns < 2 || std::ssize(table.rows) < kTellingRun) return;
  const std::vector<std::string>& header = table.header;
  if (!header.empty() && are_of_one_family(header_key(header[0]), header_key(header[1]))) return;
  const auto counts = [](auto first, auto step) { return (first == 0 || first == 1) && step == 1; };
  // Two even columns are points on a line.
  if (!is_even(table, 0, counts) || is_even(table, 1, [](auto...) { return true; })) return;
  warn(table, ": its first column counts the rows, and is read as data; if it only labels them, ",
       "remove it or call it 'name'");
}

bool warn_of_identifiers(const CsvTable& table, Index first_column) {
  if (table.columns < 2 || table.header.empty() || table.rows.empty()) return false;
  for (Index column = first_column; column < table.columns; ++column) {
    const std::string& name = table.header[column];
    if (!names_identifiers(name) || !holds_integers(table, column)) continue;
    warn(table, ": the column '", name, "' is read as data; if it only labels the rows, remove it",
         column == 0 ? " or call it 'name'" : "");
    return true;
  }
  return false;
}

void check_rows(const CsvTable& table) {
  warn_of_totals(table);
  warn_of_empty_row(table);
}

}  // namespace gpudist::io
