#include <algorithm>
#include <map>
#include <memory>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_members.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

Slab whole(const DatasetInfo& info) { return {Shape(info.shape.size(), 0), info.stored_shape()}; }

Numbers read_array(const Hdf5Object& dataset, ScalarType type) {
  const DatasetInfo info = describe(dataset);
  const Index count = element_count(info.shape, dataset.name());
  if (count > 64 * kKiB && info.shape.size() <= 2)
    return as_doubles(hdf5_matrix(dataset, false), dataset.policy().threads);
  const DatasetReader reader(dataset);
  std::vector<std::uint8_t> bytes(count * bytes_of(type));
  reader.read_numbers(whole(info), bytes.data());
  Numbers values = as_doubles(type, bytes.data(), count);
  if (info.is_column_major) return from_column_major(values, info.shape);
  return values;
}

/// The numeric columns of a compound table; none for any other dataset.
std::vector<std::string> column_names(const Hdf5Object& dataset) {
  const hdf5::Handle type(H5Dget_type(dataset.open().id()));
  std::vector<std::string> names;
  if (H5Tget_class(type.id()) != H5T_COMPOUND) return names;
  for (int index = 0; index < H5Tget_nmembers(type.id()); ++index) {
    const H5T_class_t kind = H5Tget_member_class(type.id(), index);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT) continue;
    char* name = H5Tget_member_name(type.id(), index);
    if (name == nullptr) dataset.refuse_damaged();
    names.emplace_back(name);
    H5free_memory(name);
  }
  return names;
}

Record column_record(const Hdf5Object& table, const Shape& shape, const std::string& column) {
  const auto read = [table, column] {
    const DatasetReader reader(table);
    Numbers values(element_count(reader.info().shape, table.name()));
    reader.read_column(whole(reader.info()), column, values.data());
    return values;
  };
  return {.name = concat(table.name(), ", column ", column),
          .title = column,
          .shape = shape,
          .numbers = read,
          .row_text = row_from_zero};
}

bool holds_references(const Hdf5Object& object) {
  if (!object.is_dataset()) return false;
  return H5Tget_class(hdf5::Handle(H5Dget_type(object.open().id())).id()) == H5T_REFERENCE;
}

/// Under MATLAB's name for it, since its place in the file means nothing to the user.
Record cell_record(const Hdf5Object& cell, const std::string& name, const std::string& title) {
  Record record = hdf5_record(cell);
  record.name = name;
  record.title = title;
  if (cell.is_dataset()) return record;
  record.member = [cell, name](const std::string& field) {
    const std::optional<Hdf5Object> found = cell.find(field);
    return found ? std::optional(cell_record(*found, concat(name, ".", field), field))
                 : std::nullopt;
  };
  return record;
}

std::vector<Record> cell_array(const Hdf5Object& dataset) {
  std::vector<Record> cells;
  for (const Hdf5Object& cell : dataset.matlab_cells()) {
    cells.push_back(cell_record(cell, concat(dataset.name(), "{", cells.size() + 1, "}"), ""));
  }
  return cells;
}

/// A struct array is stored field by field, each as a cell array without a class.
bool is_struct_array(const Hdf5Object& group) {
  if (group.text_attribute("MATLAB_class") != "struct") return false;
  const std::vector<Hdf5Object> fields = group.datasets();
  return !fields.empty() && std::ranges::all_of(fields, [](const Hdf5Object& field) {
    return holds_references(field) && !field.text_attribute("MATLAB_class");
  });
}

std::vector<Record> struct_array(const Hdf5Object& group) {
  const auto fields = std::make_shared<std::map<std::string, std::vector<Hdf5Object>>>();
  for (const Hdf5Object& field : group.datasets()) {
    (*fields)[field.path().substr(group.path().size() + 1)] = field.matlab_cells();
  }
  std::vector<Record> structs(fields->begin()->second.size());
  for (std::size_t index = 0; index < structs.size(); ++index) {
    structs[index].name = concat(group.name(), "(", index + 1, ")");
    structs[index].member = [fields, index, name = structs[index].name](const std::string& key) {
      const auto field = fields->find(key);
      if (field == fields->end() || index >= field->second.size()) return std::optional<Record>();
      return std::optional(cell_record(field->second[index], concat(name, ".", key), key));
    };
  }
  return structs;
}

void describe_dataset(const Hdf5Object& dataset, Record& record) {
  const DatasetInfo info = describe_readable(dataset);
  record.shape = info.shape;
  if (info.is_column_major) record.row_text = row_from_one;
  if (holds_references(dataset)) record.elements = [dataset] { return cell_array(dataset); };
  if (info.type) {
    record.numbers = [dataset, type = *info.type] { return read_array(dataset, type); };
  }
  const std::vector<std::string> columns = column_names(dataset);
  if (columns.empty()) return;
  record.contents = [columns] { return "its columns are " + join(columns, ", "); };
  record.member_names = [dataset] { return column_names(dataset); };
  record.member = [dataset, shape = info.shape, columns](const std::string& name) {
    const bool exists = std::ranges::count(columns, name) > 0;
    return exists ? std::optional(column_record(dataset, shape, name)) : std::nullopt;
  };
}

}  // namespace

Record hdf5_record(const Hdf5Object& object) {
  Record record{.name = object.name(),
                .title = object.path().substr(object.path().rfind('/') + 1),
                .unit = object.text_attribute("units").value_or(""),
                .row_text = row_from_zero};
  if (object.is_dataset()) {
    describe_dataset(object, record);
    return record;
  }
  if (is_struct_array(object)) record.elements = [object] { return struct_array(object); };
  record.contents = [object] { return contents_text(object); };
  record.member_names = [object] {
    const std::set<std::string> names = hdf5::member_names(object.open().id());
    return std::vector(names.begin(), names.end());
  };
  record.member = [object](const std::string& name) {
    const std::optional<Hdf5Object> found = object.find(name);
    return found ? std::optional(hdf5_record(*found)) : std::nullopt;
  };
  return record;
}

}  // namespace gpudist::io
