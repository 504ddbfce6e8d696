#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "io/compare/compare.hpp"
#include "io/compare/result_table.hpp"
#include "io/results/schema.hpp"

namespace gpudist::io {
namespace {

struct ColumnPair {
  Index expected;
  Index got;
  bool holds_names;
  Tally tally;
};

/// A spreadsheet may have turned second_distance into "Second Distance".
std::string column_key(const ResultTable& table, Index column) {
  return table.header().empty() ? std::to_string(column) : header_key(table.header()[column]);
}

std::string column_title(const ResultTable& table, Index column) {
  return table.header().empty() ? concat("column ", column) : table.header()[column];
}

/// What all cells of a column are.
struct ColumnKind {
  bool integers = true;
  bool numbers = true;
};

std::vector<ColumnKind> column_kinds(const ResultTable& table) {
  std::vector<ColumnKind> kinds(table.columns());
  for (ResultTable::Row row; table.next(row);) {
    for (std::size_t column = 0; column < std::min(kinds.size(), row.cells.size()); ++column) {
      const std::optional<CsvNumber> number = result_number(row.cells[column]);
      kinds[column].numbers = kinds[column].numbers && number;
      kinds[column].integers = kinds[column].integers && number && number->is_integer;
    }
  }
  return kinds;
}

/// Columns meet by name, or without a header by position.
std::vector<ColumnPair> pair_columns(const ResultTable& expected, const ResultTable& got,
                                     const CompareOptions& options, Comparison& comparison) {
  std::multimap<std::string, Index> unpaired;
  for (Index column = 0; column < got.columns(); ++column) {
    unpaired.emplace(column_key(got, column), column);
  }
  const bool has_sets = unpaired.contains("cost");  // then a and b are their numbers
  const std::vector<ColumnKind> ours = column_kinds(expected);
  const std::vector<ColumnKind> theirs = column_kinds(got);
  std::vector<ColumnPair> pairs;
  for (Index column = 0; column < expected.columns(); ++column) {
    const std::string key = column_key(expected, column);
    const auto entry = unpaired.lower_bound(key);
    if (entry == unpaired.end() || entry->first != key) {
      comparison.differences.push_back(column_title(expected, column) + ": missing from " +
                                       got.name());
      continue;
    }
    const bool is_index = kind_of_column(key) == Field::kIndex && (has_sets || key.size() > 1);
    const bool has_integers = ours[column].integers || theirs[entry->second].integers;
    pairs.push_back({column, entry->second,
                     !ours[column].numbers || kind_of_column(key) == Field::kName,
                     Tally(options, has_integers || is_index)});
    unpaired.erase(entry);
  }
  if (options.ignore_extra) return pairs;
  for (const auto& [key, column] : unpaired) {
    comparison.differences.push_back(column_title(got, column) + ": only in " + got.name());
  }
  return pairs;
}

/// The pairs that hold a pose's angle or its quaternion, if there is a pose.
Range rotation_among(const std::vector<ColumnPair>& pairs, const ResultTable& table) {
  std::vector<std::string> keys;
  keys.reserve(pairs.size());
  for (const ColumnPair& pair : pairs) keys.push_back(column_key(table, pair.expected));
  for (const char* names : {"angle", "qw,qx,qy,qz"}) {
    const std::vector<std::string> wanted = split(names, ',');
    const auto found = std::search(keys.begin(), keys.end(), wanted.begin(), wanted.end());
    if (found != keys.end()) return {found - keys.begin(), std::ssize(wanted)};
  }
  return {};
}

/// Compares the rows that both tables have.
class RowComparer {
 public:
  RowComparer(const ResultTable& expected, const ResultTable& got, std::vector<ColumnPair>& pairs)
      : expected_(expected),
        got_(got),
        pairs_(pairs),
        rotation_(rotation_among(pairs, expected)),
        ours_(pairs.size()),
        theirs_(pairs.size()),
        are_numbers_(pairs.size()) {}

  void add(const ResultTable::Row& first, const ResultTable::Row& second) {
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      const CsvNumber none;
      const std::optional<CsvNumber> one = result_number(first.cells[pairs_[i].expected]);
      const std::optional<CsvNumber> other = result_number(second.cells[pairs_[i].got]);
      are_numbers_[i] = one && other && !pairs_[i].holds_names;
      ours_[i] = one.value_or(none).value;
      theirs_[i] = other.value_or(none).value;
    }
    align_rotation(std::span(ours_).subspan(rotation_.first, rotation_.count),
                   std::span(theirs_).subspan(rotation_.first, rotation_.count));
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      ColumnPair& pair = pairs_[i];
      if (are_numbers_[i]) {
        pair.tally.add_number(first.line, ours_[i], theirs_[i]);
      } else {
        pair.tally.add_text(first.line, expected_.as_name(first.cells[pair.expected]),
                            got_.as_name(second.cells[pair.got]));
      }
    }
  }

 private:
  const ResultTable& expected_;
  const ResultTable& got_;
  std::vector<ColumnPair>& pairs_;
  Range rotation_;
  std::vector<ExactNumber> ours_;
  std::vector<ExactNumber> theirs_;
  std::vector<bool> are_numbers_;
};

std::string_view row_text(const ResultTable& table, const ResultTable::Row& row) {
  const std::string_view text = table.text().substr(row.start, row.end - row.start);
  return text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
}

Index count_rows(const ResultTable& table) {
  Index rows = 0;
  for (ResultTable::Row row; table.next(row);) ++rows;
  return rows;
}

Comparison compare_tables(const ResultTable& expected, const ResultTable& got,
                          const CompareOptions& options) {
  Comparison comparison{"column", expected.columns()};
  if (expected.header().empty() != got.header().empty()) {
    const ResultTable& table = got.header().empty() ? expected : got;
    comparison.differences.push_back("line 1: a header only in " + table.name());
    return comparison;
  }
  std::vector<ColumnPair> pairs = pair_columns(expected, got, options, comparison);
  RowComparer comparer(expected, got, pairs);
  Tally ragged(options, true);
  ResultTable::Row first;
  ResultTable::Row second;
  bool has_first = false;
  bool has_second = false;
  while (has_first = expected.next(first), has_second = got.next(second), has_first && has_second) {
    if (std::ssize(first.cells) == expected.columns() &&
        std::ssize(second.cells) == got.columns()) {
      comparer.add(first, second);
    } else {
      ragged.add_text(first.line, row_text(expected, first), row_text(got, second));
    }
  }

  std::multimap<Index, std::string> lines;  // the first place comes first
  const auto report = [&](const std::string& name, const Tally& tally) {
    if (!tally.differs()) return;
    lines.emplace(tally.first_place(), tally.text(name, concat("line ", tally.first_place())));
  };
  for (const ColumnPair& pair : pairs) report(column_title(expected, pair.expected), pair.tally);
  report("rows of another width", ragged);
  if (has_first || has_second) {
    // After a row that is missing, every column differs.
    const Index line = lines.empty() ? (has_first ? first : second).line : lines.begin()->first;
    lines = {{line, concat("rows: expected ", count_rows(expected), ", got ", count_rows(got),
                           "; first difference at line ", line)}};
  }
  for (const auto& [line, text] : lines) comparison.differences.push_back(text);
  return comparison;
}

/// For a layout that holds nothing but names and indices.
Comparison compare_lines(const ResultTable& expected, const ResultTable& got) {
  const std::vector<std::string> ours = split(expected.text(), '\n');
  const std::vector<std::string> theirs = split(got.text(), '\n');
  Comparison comparison{"line", std::ssize(ours)};
  const auto [one, other] = std::ranges::mismatch(ours, theirs);
  if (one == ours.end() && other == theirs.end()) return comparison;
  comparison.differences.push_back(concat("line ", one - ours.begin() + 1, ": ",
                                          one == ours.end() ? "only in " + got.name()
                                          : other == theirs.end()
                                              ? "missing from " + got.name()
                                              : expected_and_got(*one, *other)));
  return comparison;
}

}  // namespace

Comparison compare_text(const InputFile& expected, const InputFile& got,
                        const CompareOptions& options) {
  const ResultTable first(expected);
  const ResultTable second(got);
  if (first.is_match_list() || second.is_match_list()) return compare_lines(first, second);
  return compare_tables(first, second, options);
}

}  // namespace gpudist::io
