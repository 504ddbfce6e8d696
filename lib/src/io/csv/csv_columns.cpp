#include "io/csv/csv_table.hpp"

#include <algorithm>
#include <cctype>

#include "gpudist/core/error.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

/// A column that counts so many rows does not do so by chance.
constexpr Index kTellingCount = 5;

std::string name_of(const CsvTable& table, Index place) {
  return table.layout().header.empty() ? "" : table.layout().header[place];
}

/// "column 'id'", "column 0".
std::string title_of(const CsvTable& table, Index place) {
  const std::string name = name_of(table, place);
  return concat("column ", name.empty() ? std::to_string(place) : shown(name));
}

bool holds_whole_numbers(const CsvTable& table, Index place) {
  const CsvColumn& column = table.columns()[place];
  return column.numbers == table.rows() && column.is_whole;
}

bool are_known_distinct(const CsvTable& table, Index place) {
  if (table.columns()[place].rises) return true;
  if (!may_hold(table.policy(), static_cast<double>(table.rows()) * sizeof(ExactNumber)))
    return false;
  std::vector<ExactNumber> values;
  values.reserve(table.rows());
  table.for_each_row(
      [&](const CsvRecord& row) { values.push_back(table.number_in(row, place).value); });
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

/// What kind of column it is, if it is plainly not data.
const char* kind_left_out(const CsvTable& table, Index place) {
  const CsvColumn& column = table.columns()[place];
  const std::string name = name_of(table, place);
  // pandas and R leave their column of row labels without a name.
  const bool has_header = !table.layout().header.empty() && table.columns().size() > 1;
  if (place == 0 && has_header && (name.empty() || header_key(name) == "name")) return "label";
  if (table.rows() > 0 && column.filled == 0) return "empty";
  if (column.is_text()) return "text";
  const bool is_id = names_identifiers(name) && holds_whole_numbers(table, place) &&
                     are_known_distinct(table, place);
  return is_id ? "id" : nullptr;
}

/// x and y are of one family, and so are c1 and c2.
bool are_of_one_family(std::string first, std::string second) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  if (first.empty() || second.empty()) return false;
  std::erase_if(first, is_digit);
  std::erase_if(second, is_digit);
  return first == second ||
         (first.size() == 1 && second.size() == 1 && std::abs(first[0] - second[0]) == 1);
}

/// Why a column of numbers may only label the rows; null if nothing says so.
const char* doubt_of(const CsvTable& table, Index place, Index neighbour) {
  if (!holds_whole_numbers(table, place)) return nullptr;
  const std::string name = name_of(table, place);
  if (names_identifiers(name)) return "is named like an id, but is not known to be distinct";
  const CsvColumn& column = table.columns()[place];
  const bool counts = table.rows() >= kTellingCount && column.rises &&
                      (column.least == 0 || column.least == 1) &&
                      column.most - column.least + 1 == table.rows();
  const bool is_named_as_data =
      header_key(name) == "x" || are_of_one_family(name, name_of(table, neighbour));
  return counts && !is_named_as_data ? "counts the rows" : nullptr;
}

/// "0:2,3:9".
std::string as_slices(const std::vector<Index>& places) {
  std::vector<std::string> slices;
  for (auto first = places.begin(); first != places.end();) {
    auto last = std::adjacent_find(first, places.end(), [](Index a, Index b) { return b > a + 1; });
    if (last == places.end()) --last;
    slices.push_back(first == last ? concat(*first) : concat(*first, ":", *last + 1));
    first = last + 1;
  }
  return join(slices, ",");
}

void refuse_doubtful(const CsvTable& table, const std::vector<Index>& places) {
  for (std::size_t at = 0; at < places.size() && places.size() > 1; ++at) {
    const char* doubt = doubt_of(table, places[at], places[at == 0 ? 1 : at - 1]);
    if (doubt == nullptr) continue;
    std::vector<Index> others = places;
    std::erase(others, places[at]);
    const std::string option = table.choice().field("columns");
    throw InputError(table.name(), ": ", title_of(table, places[at]), " ", doubt,
                     ", so it could be labels or data; ",
                     !table.choice().field_prefix
                         ? "remove it, or name the columns in a header"
                         : concat("add ", option, " ", as_slices(others), " to leave it out, or ",
                                  option, " ", as_slices(places), " to keep it"));
  }
}

}  // namespace

DataColumns data_columns(const CsvTable& table) {
  const TableChoice& choice = table.choice();
  const Index count = std::ssize(table.columns());
  DataColumns data{choice.columns_of(table.name(), count, table.layout().header), table.left_out()};
  if (data.places.empty()) {
    for (Index place = 0; place < count; ++place) {
      const char* kind = kind_left_out(table, place);
      if (kind == nullptr) data.places.push_back(place);
      if (kind != nullptr)
        data.left_out.push_back(concat("the ", kind, " ", title_of(table, place)));
    }
    if (data.places.empty() && table.rows() > 0) {
      throw InputError(table.name(), " has no column of numbers to read, only ",
                       listed(data.left_out), "; save it as a table with commas or tabs between ",
                       "plain numbers");
    }
    if (!choice.shape_is_known) refuse_doubtful(table, data.places);
  }
  table.check_decimal_marks(data.places);
  return data;
}

}  // namespace gpudist::io
