#include <algorithm>
#include <memory>

#include "gpudist/io/csv/csv_ambiguity.hpp"
#include "gpudist/io/records/record.hpp"

namespace gpudist::io {
namespace {

using Table = std::shared_ptr<const CsvTable>;

/// "x [nm]" and "x (nm)" are the column x.
std::string_view without_unit(std::string_view title) {
  return trimmed(title.substr(0, title.find_first_of("[(")));
}

std::string unit_of(const CsvTable& table, Index column) {
  std::string_view unit = table.header[column];
  unit.remove_prefix(std::min(unit.find_first_of("[("), unit.size()));
  if (unit.empty() && column < std::ssize(table.units)) unit = table.units[column];
  if (unit.starts_with('[') || unit.starts_with('(')) unit.remove_prefix(1);
  return std::string(trimmed(unit.substr(0, unit.find_first_of("])"))));
}

/// numpy.savetxt writes its header as a comment. Remarks look alike, so it must name x or tx.
void adopt_commented_header(CsvTable& table) {
  if (!table.header.empty() || table.rows.empty()) return;
  const std::string_view above = trimmed({table.text->data(), table.rows[0].text.data()});
  const std::string_view line = trimmed(above.substr(above.rfind('\n') + 1));
  if (!line.starts_with('#')) return;
  CsvCells cells;
  for (const char delimiter : {table.delimiter, ',', ' '}) {
    split_record(line.substr(1), delimiter, cells);
    const bool names_x = std::ranges::any_of(cells, [](std::string_view cell) {
      return header_key(without_unit(cell)) == "x" || header_key(without_unit(cell)) == "tx";
    });
    if (names_x && std::ssize(cells) == table.columns) {
      table.header.assign(cells.begin(), cells.end());
      return;
    }
  }
}

/// The columns from `first` to before `end`, as an array.
Record block_record(const Table& table, Index first, Index end) {
  Record record{.name = table->name, .shape = {std::ssize(table->rows), end - first}};
  record.row_text = [table](Index row) { return concat("line ", table->rows[row].line); };
  record.numbers = [table, first, end] {
    std::vector<double> values;
    CsvCells cells;
    for (const CsvRecord& row : table->rows) {
      split_row(*table, row, cells);
      for (Index column = first; column < end; ++column) {
        values.push_back(static_cast<double>(number_in(*table, row, cells, column).value));
      }
    }
    return values;
  };
  return record;
}

Record column_record(const Table& table, Index column) {
  Record record = block_record(table, column, column + 1);
  record.title = table->header[column];
  record.unit = unit_of(*table, column);
  record.texts = [table, column] {
    std::vector<std::string> texts;
    CsvCells cells;
    for (const CsvRecord& row : table->rows) {
      split_row(*table, row, cells);
      texts.emplace_back(cells[column]);
    }
    return texts;
  };
  return record;
}

std::optional<Record> find_only_column(const Table& table, const std::string& name) {
  std::optional<Record> found;
  for (Index column = 0; column < table->columns; ++column) {
    const std::string& title = table->header[column];
    if (header_key(without_unit(title)) != header_key(without_unit(name))) continue;
    if (found) {
      throw InputError(table->name, " has both the columns '", found->title, "' and '", title,
                       "'; rename or remove one");
    }
    found = column_record(table, column);
  }
  return found;
}

}  // namespace

Record csv_record(const InputFile& file) {
  const auto table = std::make_shared<CsvTable>(read_csv(file));
  adopt_commented_header(*table);
  const std::vector<std::string>& header = table->header;
  refuse_numbered_header(*table);
  check_rows(*table);
  if (header.empty()) {
    warn_of_row_numbers(*table);
    return block_record(table, 0, table->columns);
  }
  // pandas numbers the columns of a bare array, after a column of row labels.
  if (header[0].empty() && counts_from_zero({header.begin(), header.end()}, 1)) {
    return block_record(table, 1, table->columns);
  }
  return {.name = table->name,
          .member = [table](const std::string& name) { return find_only_column(table, name); },
          .contents = [table] { return "its columns are " + join(table->header, ", "); }};
}

}  // namespace gpudist::io
