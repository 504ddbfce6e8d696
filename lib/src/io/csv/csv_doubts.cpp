#include "io/csv/csv_sample.hpp"

#include <array>
#include <cmath>
#include <functional>

#include "gpudist/core/error.hpp"
#include "io/csv/csv_layout.hpp"

namespace gpudist::io {
namespace {

using Numbers = std::vector<ExactNumber>;

/// So many numbers are in order by chance in one row of 2,500.
constexpr std::size_t kTellingRun = 7;

Numbers numbers_of(const SampleRow& row) {
  Numbers numbers;
  for (const std::string& cell : std::span(row.cells).subspan(row.starts_with_label() ? 1 : 0)) {
    if (const std::optional<CsvNumber> number = parse_cell(cell)) numbers.push_back(number->value);
  }
  return numbers;
}

bool is_run(const Numbers& numbers) {
  return numbers.size() > 1 &&
         (std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
          std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end());
}

bool has_even_steps(const Numbers& run) {
  const auto is_uneven = [&](auto one, auto next) { return next - one != run[1] - run[0]; };
  return run.size() > 2 && std::ranges::adjacent_find(run, is_uneven) == run.end();
}

bool is_written_whole(const SampleRow& row) {
  return std::ranges::all_of(row.cells, [](const std::string& cell) {
    return parse_cell(cell).value_or(CsvNumber{.is_integer = true}).is_integer;
  });
}

bool has_numbered_label(const SampleRow& row) {
  return row.starts_with_label() && row.cells[0].find_first_of("0123456789") != std::string::npos;
}

/// In how many ways the first row differs from all the others: notation, range and label.
int differences(const SampleRow& first, const Numbers& run, std::span<const SampleRow> below) {
  ExactNumber least = HUGE_VALL;
  ExactNumber most = -least;
  for (const SampleRow& row : below) {
    for (const ExactNumber number : numbers_of(row)) {
      least = std::min(least, number);
      most = std::max(most, number);
    }
  }
  const ExactNumber gap = std::max(std::ranges::min(run) - most, least - std::ranges::max(run));
  const std::array signs{
      is_written_whole(first) && std::ranges::none_of(below, is_written_whole),
      gap > 2 * (most - least),
      !has_numbered_label(first) && std::ranges::all_of(below, has_numbered_label)};
  return static_cast<int>(std::ranges::count(signs, true));
}

}  // namespace

bool may_be_names(std::span<const SampleRow> rows) {
  const Numbers run = numbers_of(rows[0]);
  const std::span below = rows.subspan(1);
  const std::span cells = std::span(rows[0].cells).first(rows[0].width);
  // A lone 0 above fractions is what pandas writes for one column.
  if (cells.size() == 1 && are_positions(cells)) {
    return below.size() > 1 && std::ranges::none_of(below, is_written_whole);
  }
  if (!is_run(run) || below.empty()) return false;
  const Numbers next = numbers_of(below[0]);
  if (are_positions(cells)) {
    const bool counts_on = is_run(next) && next[0] == run.back() + 1 && next[1] == next[0] + 1;
    return !counts_on;  // numpy.arange, reshaped
  }
  if (run.size() >= kTellingRun && !is_run(next)) return true;
  return (rows[0].starts_with_label() || has_even_steps(run)) &&
         differences(rows[0], run, below) >= (below.size() > 1 ? 1 : 2);
}

void refuse_first_row(const InputFile& file, const SampleRow& row) {
  const std::string option = file.table.field("header");
  throw InputError(file.name, ", line ", row.line, ": ", shown(join(row.cells, ",")),
                   " could be column names or data; ",
                   !file.table.field_prefix ? "remove the line, or put a row of names above it"
                                            : concat("add ", option, " yes or ", option, " no"));
}

void refuse_summary_row(const InputFile& file, const SampleRow& row, std::string_view others) {
  constexpr std::array kLabels{"total", "totals", "subtotal", "grand",  "overall", "all", "sum",
                               "mean",  "avg",    "average",  "median", "std",     "sd",  "stdev",
                               "min",   "max",    "count",    "summe",  "gesamt"};
  // Other columns of text hold categories, such as the kind of a pooling layer.
  const Index label = std::ranges::find(row.kinds, CellKind::word) - row.kinds.begin();
  if (label >= row.width) return;
  const std::string& cell = row.cells[label];
  if (std::ranges::count(kLabels, lower_case(cell.substr(0, cell.find_first_of(" :(.")))) == 0) {
    return;
  }
  const std::string option = file.table.field("rows");
  throw InputError(
      file.name, ", line ", row.line, ": the row ", shown(cell),
      " could sum up the others or be data; ",
      !file.table.field_prefix
          ? "remove it, or give it another label"
          : concat("add ", option, " ", others, " to leave it out, or ", option, " 0: to keep it"));
}

}  // namespace gpudist::io
