#include <algorithm>
#include <memory>

#include "io/csv/csv_table.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

using Table = std::shared_ptr<const CsvTable>;
using Places = std::vector<Index>;

/// "x [nm]" and "X (nm)" are the column x.
std::string key_of(std::string_view title) {
  return header_key(title.substr(0, title.find_first_of("[(")));
}

Record array_record(const Table& table, const Places& places) {
  Record record{.name = table->name(), .shape = {table->rows(), std::ssize(places)}};
  record.row_text = [table](Index row) { return concat("line ", table->line_of(row)); };
  record.numbers = [table, places] {
    Numbers values;
    values.reserve(table->rows() * places.size());
    table->for_each_row([&](const CsvRecord& row) {
      for (const Index place : places) {
        values.push_back(static_cast<double>(table->number_in(row, place).value));
      }
    });
    return values;
  };
  return record;
}

std::optional<Record> find_column(const Table& table, const Places& places,
                                  const std::string& name) {
  std::optional<Record> found;
  for (const Index place : places) {
    const std::string& title = table->layout().header[place];
    if (key_of(title) != key_of(name)) continue;
    if (found) {
      throw InputError(table->name(), " has both the columns '", found->title, "' and '", title,
                       "'; rename or remove one");
    }
    found = array_record(table, {place});
    found->title = title;
    found->unit = table->layout().unit_of(place);
    found->texts = [table, place] { return table->texts(place); };
  }
  return found;
}

}  // namespace

Record csv_record(const InputFile& file) {
  const auto table = std::make_shared<const CsvTable>(file);
  const CsvLayout& layout = table->layout();
  const std::vector<std::string>& header = layout.header;
  Places places = file.table.columns_of(file.name, layout.columns, header);
  const bool are_chosen = !places.empty();
  for (Index place = 0; !are_chosen && place < layout.columns; ++place) places.push_back(place);

  const bool has_known_names = !header.empty() && std::ranges::any_of(places, [&](Index place) {
    return key_of(header[place]) == "x" || key_of(header[place]) == "tx";
  });
  const bool is_bare = header.empty() || are_chosen || layout.is_header_tentative ||
                       are_positions(std::span(header).subspan(header[0].empty() ? 1 : 0));
  if (is_bare && !has_known_names) {
    const DataColumns data = data_columns(*table);
    remark_left_out(file.policy, file.name, data.left_out);
    Record array = array_record(table, data.places);
    if (!header.empty() && !data.places.empty()) array.unit = layout.unit_of(data.places[0]);
    return array;
  }
  // The description of the points says which columns were taken.
  Places numeric = places;
  std::erase_if(numeric, [&](Index place) { return table->columns()[place].is_text(); });
  table->check_decimal_marks(numeric);
  remark_left_out(file.policy, file.name, table->left_out());
  const auto titles = [table, places] {
    std::vector<std::string> names;
    for (const Index place : places) {
      if (const std::string& name = table->layout().header[place]; !name.empty())
        names.push_back(name);
    }
    return names;
  };
  return {.name = file.name,
          .member = [table,
                     places](const std::string& name) { return find_column(table, places, name); },
          .member_names = titles,
          .contents = [table] { return "its columns are " + join(table->layout().header, ", "); }};
}

}  // namespace gpudist::io
