#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "gpudist/io/compare/compare_tally.hpp"

namespace gpudist::io {
namespace {

struct ColumnPair {
  Index expected;
  Index got;
  Tally tally;
};

std::string column_name(const CsvTable& table, Index column) {
  return table.header.empty() ? concat("column ", column) : table.header[column];
}

/// Columns meet by name where both tables have names, and else by position.
std::vector<std::optional<Index>> counterparts(const CsvTable& table, const CsvTable& other) {
  const bool by_name =
      !table.header.empty() && !other.header.empty() && table.header != other.header;
  std::unordered_map<std::string, Index> places;
  for (Index column = 0; by_name && column < other.columns; ++column) {
    places.emplace(header_key(other.header[column]), column);
  }
  std::vector<std::optional<Index>> found(table.columns);
  for (Index column = 0; column < table.columns; ++column) {
    if (!by_name) {
      if (column < other.columns) found[column] = column;
    } else if (const auto at = places.find(header_key(table.header[column])); at != places.end()) {
      found[column] = at->second;
    }
  }
  return found;
}

void tally_cells(std::string_view expected, std::string_view got, Tally& tally) {
  const std::optional<CsvNumber> first = parse_cell(expected);
  const std::optional<CsvNumber> second = parse_cell(got);
  if (first && second) {
    tally.add_number(first->value, second->value, first->is_integer && second->is_integer);
  } else {
    tally.add_text(unescaped(expected), unescaped(got));
  }
}

}  // namespace

Comparison compare(const CsvTable& expected, const CsvTable& got, const CompareOptions& options) {
  Comparison comparison{"column", expected.columns};
  std::vector<std::string>& differences = comparison.differences;
  std::vector<ColumnPair> pairs;
  const std::vector<std::optional<Index>> others = counterparts(expected, got);
  std::vector<bool> is_paired(got.columns);
  for (Index column = 0; column < expected.columns; ++column) {
    if (const std::optional<Index> other = others[column]) {
      pairs.push_back({column, *other, Tally(options)});
      is_paired[*other] = true;
    } else {
      differences.push_back(column_name(expected, column) + ": missing from " + got.name);
    }
  }
  for (Index column = 0; column < got.columns && !options.ignore_extra; ++column) {
    if (!is_paired[column])
      differences.push_back(column_name(got, column) + ": only in " + got.name);
  }
  if (expected.rows.size() != got.rows.size()) {
    differences.push_back(
        concat("rows: expected ", expected.rows.size(), ", got ", got.rows.size()));
    return comparison;
  }

  CsvCells first;
  CsvCells second;
  for (std::size_t row = 0; row < expected.rows.size(); ++row) {
    split_row(expected, expected.rows[row], first);
    split_row(got, got.rows[row], second);
    for (ColumnPair& pair : pairs) tally_cells(first[pair.expected], second[pair.got], pair.tally);
  }
  for (const ColumnPair& pair : pairs) {
    pair.tally.report(column_name(expected, pair.expected), comparison);
  }
  return comparison;
}

}  // namespace gpudist::io
