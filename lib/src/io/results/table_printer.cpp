#include "io/results/table_printer.hpp"

#include <algorithm>

#include "core/scalars.hpp"

namespace gpudist::io {

TablePrinter::TablePrinter(const Result& result, CsvWriter& csv)
    : result_(result),
      csv_(csv),
      schema_(schema_of(std::get<std::string>(result.attributes.at("subcommand")), result)) {
  if (schema_ == nullptr) throw InputError("this result is not one table; write it as HDF5");
  std::vector<std::string> header = split(schema_->places, ',');
  const bool has_cells = schema_->lines == Schema::kCells || schema_->lines == Schema::kUpperCells;
  for (const Field& field : schema_->fields) {
    if (!field.count.empty() && integer(std::string(field.count)) < 2) continue;
    const auto array = std::ranges::find(result.datasets, field.dataset, &Array::name);
    std::vector<std::string> titles = split(field.titles, ',');
    if (array != result.datasets.end()) {
      const Index columns = has_cells ? 1 : array->columns();
      if (!titles.empty() && columns != std::ssize(titles)) titles = split(field.titles_in_3d, ',');
      if (!field.titles.empty() && columns != std::ssize(titles)) {
        throw InputError("the result is damaged: its dataset ", field.dataset, " has ",
                         counted(columns, "column"));
      }
      printed_.push_back(field.dataset);
    } else if (field.kind != Field::kName || result.names.empty()) {
      continue;
    } else {
      names_at_ = printed_.size();
    }
    header.insert(header.end(), titles.begin(), titles.end());
  }
  csv.header(header);
}

Index TablePrinter::integer(const std::string& attribute) const {
  const auto entry = result_.attributes.find(attribute);
  const Index* value =
      entry != result_.attributes.end() ? std::get_if<Index>(&entry->second) : nullptr;
  return value != nullptr ? *value : 0;
}

void TablePrinter::print_value(const Array& array, Index at) {
  const ExactNumber value = value_at(array.type, static_cast<const std::uint8_t*>(array.data), at);
  if (array.type == ScalarType::float64) return csv_.field(static_cast<double>(value));
  if (is_float(array.type)) return csv_.field(static_cast<float>(value));
  csv_.field(static_cast<Index>(value));
}

void TablePrinter::print_row(const Array& array, Index row) {
  const Index columns = array.columns();
  for (Index at = row * columns; at < (row + 1) * columns; ++at) print_value(array, at);
}

void TablePrinter::print_cells(const std::vector<Array>& arrays, Index first) {
  const Index side = integer("condensed") != 0 ? integer("shard_train_rows") : 0;
  const Index columns = arrays[0].columns();
  for (Index at = 0, end = arrays[0].rows() * columns; at < end; ++at) {
    Index row = first + at / columns;
    Index column = at % columns;
    if (side > 0) {
      while (row - before_ >= side - 1 - row_ && row_ < side) before_ += side - 1 - row_++;
      column = row_ + 1 + row - before_;
      row = row_;
    }
    if (schema_->lines == Schema::kUpperCells && column < row) continue;
    csv_.field(row);
    csv_.field(column);
    for (const Array& array : arrays) print_value(array, at);
    csv_.end_row();
  }
}

void TablePrinter::print_matches(const std::vector<Array>& arrays, const Array& offsets) {
  const Index pairs = arrays[0].rows();
  const Index first = before_;
  for (Index pair = 0; pair < pairs; ++pair) {
    const std::span images = arrays[0].values<Index>().subspan(2 * pair, 2);
    for (const Index end = offsets.values<Index>().last(pairs)[pair]; before_ < end; ++before_) {
      for (const Index image : images) csv_.field(result_.names.at(image));
      for (const Array& array : std::span(arrays).subspan(1)) print_row(array, before_ - first);
      csv_.end_row();
    }
  }
}

void TablePrinter::print_lists(const std::vector<Array>& arrays, Index first_list) {
  const Index first = before_;
  Index list = first_list;
  for (const Index end :
       arrays[0].values<Index>().subspan(std::exchange(has_start_, true) ? 0 : 1)) {
    for (Index place = 0; before_ < end; ++place, ++before_) {
      csv_.field(list);
      csv_.field(place);
      for (const Array& array : std::span(arrays).subspan(1)) print_row(array, before_ - first);
      csv_.end_row();
    }
    ++list;
  }
}

void TablePrinter::print(const Block& block) {
  std::vector<Array> arrays(printed_.size());
  std::ranges::transform(printed_, arrays.begin(),
                         [&](std::string_view name) { return block[name]; });
  if (schema_->lines == Schema::kMatches) return print_matches(arrays, block["offsets"]);
  if (schema_->lines == Schema::kLists) return print_lists(arrays, block.first);
  if (schema_->lines >= Schema::kCells) return print_cells(arrays, block.first);
  const bool skips = schema_->lines == Schema::kMatchedRows && integer("shard_all") == 0;
  for (Index row = 0; row < arrays[0].rows(); ++row) {
    if (skips && arrays[0].at(row) < 0) continue;
    if (!schema_->places.empty()) csv_.field(block.first + row);
    for (std::size_t at = 0; at <= arrays.size(); ++at) {
      if (at == names_at_) csv_.field(result_.names.at(block.first + row));
      if (at < arrays.size()) print_row(arrays[at], row);
    }
    csv_.end_row();
  }
}

}  // namespace gpudist::io
