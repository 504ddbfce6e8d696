#include <matio.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>

#include "gpudist/io/hdf5/hdf5_handle.hpp"
#include "gpudist/io/records/mat5_structure.hpp"
#include "gpudist/io/records/record.hpp"

namespace gpudist::io {
namespace {

/// A part of a variable shares the ownership of the whole.
using Variable = std::shared_ptr<matvar_t>;

/// matio reports faults only to a log function without context, and carries on with zeros.
bool& matio_has_failed() {
  thread_local bool has_failed = false;
  return has_failed;
}

void listen_to_matio() {
  // The message is const in newer releases.
  Mat_LogInitFunc("gpudist", [](int level, auto* /*message*/) {
    if (level <= MATIO_LOG_LEVEL_CRITICAL) matio_has_failed() = true;
  });
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // matio has just set HDF5's handler too
  matio_has_failed() = false;
}

std::optional<ScalarType> number_type(const matvar_t& variable) {
  if (variable.isComplex != 0) return std::nullopt;
  // clang-format off
  switch (variable.class_type) {
    case MAT_C_EMPTY:
    case MAT_C_DOUBLE: return ScalarType::float64;
    case MAT_C_SINGLE: return ScalarType::float32;
    case MAT_C_INT8: return ScalarType::int8;
    case MAT_C_UINT8: return ScalarType::uint8;
    case MAT_C_INT16: return ScalarType::int16;
    case MAT_C_UINT16: return ScalarType::uint16;
    case MAT_C_INT32: return ScalarType::int32;
    case MAT_C_UINT32: return ScalarType::uint32;
    case MAT_C_INT64: return ScalarType::int64;
    case MAT_C_UINT64: return ScalarType::uint64;
    default: return std::nullopt;
  }
  // clang-format on
}

StoredMatrix stored_matrix(const Variable& variable, ScalarType type, const Record& record) {
  const bool is_logical = variable->isLogical != 0 && type == ScalarType::uint8;
  StoredMatrix stored{
      record.name, is_logical ? ScalarType::boolean : type, {record.shape[1], record.shape[0]}};
  read_from_bytes(stored, [variable](Index offset, Index count, std::uint8_t* out) {
    std::copy_n(static_cast<const std::uint8_t*>(variable->data) + offset, count, out);
  });
  return stored;
}

Record variable_record(const Variable& variable, const std::string& name, const std::string& title);

Record struct_record(const Variable& structs, Index element, Record record) {
  std::vector<std::string> fields;
  if (char* const* names = Mat_VarGetStructFieldnames(structs.get())) {
    fields.assign(names, names + Mat_VarGetNumberOfFields(structs.get()));
  }
  record.contents = [fields] { return "its fields are " + join(fields, ", "); };
  record.member = [structs, element, fields, name = record.name](const std::string& field) {
    if (std::ranges::count(fields, field) == 0) return std::optional<Record>();
    const Variable value(structs,
                         Mat_VarGetStructFieldByName(structs.get(), field.c_str(), element));
    return std::optional(variable_record(value, concat(name, ".", field), field));
  };
  return record;
}

std::vector<Record> elements_of(const Variable& array, const std::string& name, Index count) {
  std::vector<Record> elements;
  for (Index index = 0; index < count; ++index) {
    if (array->class_type == MAT_C_CELL) {
      const Variable cell(array, Mat_VarGetCell(array.get(), static_cast<int>(index)));
      elements.push_back(variable_record(cell, concat(name, "{", index + 1, "}"), ""));
    } else {
      elements.push_back(struct_record(array, index, {.name = concat(name, "(", index + 1, ")")}));
    }
  }
  return elements;
}

Record variable_record(const Variable& variable, const std::string& name,
                       const std::string& title) {
  if (!variable) refuse_damaged_mat5(name);
  Record record{.name = name, .title = title, .shape = {0, 0}, .row_text = row_from_one};
  if (variable->rank > 0 && variable->dims != nullptr) {
    record.shape.assign(variable->dims, variable->dims + variable->rank);
  }
  const Index count = record.size();
  const auto require_data = [&](Index element_bytes) {
    const bool is_whole =
        variable->data != nullptr && static_cast<Index>(variable->nbytes) >= count * element_bytes;
    if (count > 0 && !is_whole) refuse_damaged_mat5(name);
  };
  if (const std::optional<ScalarType> type = number_type(*variable)) {
    require_data(bytes_of(*type));
    record.numbers = [variable, stored = *type, count, shape = record.shape] {
      return from_column_major(as_doubles(stored, variable->data, count), shape);
    };
    if (record.shape.size() == 2) record.transposed = stored_matrix(variable, *type, record);
  } else if (variable->class_type == MAT_C_STRUCT && count == 1) {
    return struct_record(variable, 0, record);
  } else if (variable->class_type == MAT_C_STRUCT || variable->class_type == MAT_C_CELL) {
    require_data(1);
    record.elements = [variable, name, count] { return elements_of(variable, name, count); };
  }
  return record;
}

}  // namespace

Record mat5_record(const InputFile& file) {
  check_mat5_structure(file);
  listen_to_matio();
  std::error_code ignored;
  const bool is_pipe = !std::filesystem::is_regular_file(file.name, ignored);
  const std::string path = is_pipe ? concat("/dev/fd/", file.descriptor()) : file.name;
  mat_t* opened = Mat_Open(path.c_str(), MAT_ACC_RDONLY);
  if (opened == nullptr) refuse_damaged_mat5(file.name);
  const std::shared_ptr<mat_t> mat(opened, Mat_Close);

  std::size_t count = 0;
  char* const* listed = Mat_GetDir(mat.get(), &count);
  if (matio_has_failed()) refuse_damaged_mat5(file.name);
  std::vector<std::string> names;
  for (const char* name : std::span(listed, count)) {
    if (name != nullptr) names.emplace_back(name);
  }

  Record record{.name = file.name, .row_text = row_from_one, .variables = names};
  record.contents = [names] { return "its variables are " + join(names, ", "); };
  record.member = [mat, names, file](const std::string& name) {
    if (std::ranges::count(names, name) == 0) return std::optional<Record>();
    check_mat5_structure(file, name);
    const Variable variable(Mat_VarRead(mat.get(), name.c_str()), [mat](matvar_t* read) {
      Mat_VarFree(read);  // before its file closes
    });
    if (matio_has_failed()) refuse_damaged_mat5(file.name);
    return std::optional(variable_record(variable, concat(file.name, ":/", name), name));
  };
  return record;
}

MatrixSource mat5_matrix(const Record& record, bool transpose) {
  const Record array = record.variables.size() == 1 ? record.at(record.variables[0]) : record;
  if (!array.transposed) {
    throw InputError(array.name, " is not one matrix of real numbers: ", array.contents_or_shape(),
                     "; name one as FILE:/variable");
  }
  return as_rows(*array.transposed, !transpose);
}

}  // namespace gpudist::io
