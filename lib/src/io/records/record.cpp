#include "io/records/record.hpp"

#include <algorithm>
#include <map>

#include "core/scalars.hpp"
#include "io/matrices/matrix_source.hpp"
#include "io/models/safetensors.hpp"
#include "io/results/stored_results.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

Record single_record(const MatrixSource& matrix, const Shape& shape, int threads) {
  return {.name = matrix.name,
          .shape = shape,
          .numbers = [=] { return as_doubles(matrix, threads); },
          .row_text = row_from_zero};
}

Record matrix_file_record(const InputFile& file) {
  const MatrixSource matrix = open_matrix(file, false);
  return single_record(
      matrix, matrix.is_vector ? Shape{matrix.rows.rows} : Shape{matrix.rows.rows, matrix.columns},
      file.policy.threads);
}

Record safetensors_record(const InputFile& file) {
  std::map<std::string, SafetensorsEntry> entries;
  std::vector<std::string> names;
  for (SafetensorsEntry& entry : read_safetensors_header(file))
    entries[names.emplace_back(entry.name)] = entry;
  return variables_record(file.name, names, [file, entries](const std::string& title) -> Record {
    const SafetensorsEntry& entry = entries.at(title);
    const std::string name = concat(file.name, ":/", title);
    if (!entry.type)
      return {.name = name, .contents = [entry] { return "it holds " + entry.dtype; }};
    StoredMatrix stored{name, *entry.type, entry.shape};
    read_from_bytes(stored, bytes_from(file, entry.offset));
    return array_record(name, entry.shape, std::bind_front(as_rows, stored), file.policy.threads);
  });
}

Record memory_record(const InputFile& file, Array array) {
  const Shape shape = std::exchange(array.shape, {array.rows(), array.columns()});
  Record record = single_record(memory_matrix(file, array, false), shape, file.policy.threads);
  record.title = array.name;
  return record;
}

Record memory_record(const InputFile& file) {
  if (file.arrays.size() == 1) {
    Record only = memory_record(file, file.arrays[0]);
    only.unit = file.unit;
    return only;
  }
  const auto member = [file](const std::string& name) {
    const auto array = std::ranges::find(file.arrays, name, &Array::name);
    return array != file.arrays.end() ? std::optional(memory_record(file, *array)) : std::nullopt;
  };
  std::vector<std::string> names(file.arrays.size());
  std::ranges::transform(file.arrays, names.begin(), &Array::name);
  return {.name = file.name, .unit = file.unit, .member = member, .member_names = [names] {
            return names;
          }};
}

Record open_hdf5(const InputFile& file, const std::string& path) {
  const Hdf5Object object = Hdf5Object(file).at(path);
  Record record = hdf5_record(object);
  const std::vector<Hdf5Object> datasets = search_datasets(object);
  if (datasets.size() != 1) return record;
  Record only = hdf5_record(datasets[0]);
  if (only.elements) return record;  // it may be a field of a struct array
  if (only.unit.empty()) only.unit = record.unit;
  return only;
}

}  // namespace

Record Record::at(const std::string& key) const {
  if (std::optional<Record> found = find(key)) return std::move(*found);
  throw InputError(name, " has no '", key, "'; ", contents_or_shape());
}

Numbers Record::read() const {
  if (!numbers) throw InputError(name, " is not an array of real numbers; save it as one");
  return numbers();
}

bool Record::is_vector() const {
  return size() <= 1 || (shape.size() <= 2 && std::ranges::max(shape) == size());
}

std::string Record::contents_or_shape() const {
  if (contents) return contents();
  return numbers ? "it is an array of " + shape_text(shape) : "it holds no plain numbers";
}

Record open_record(const Source& source) { return open_record(open_input(source), source.path); }

Record open_record(const InputFile& file, const std::string& path) {
  if (file.kind == FileKind::text) return csv_record(file);
  if (file.kind == FileKind::npy || file.kind == FileKind::vectors) return matrix_file_record(file);
  if (file.kind == FileKind::memory) return memory_record(file);
  if (file.kind == FileKind::hdf5) return open_hdf5(file, path);
  if (file.kind == FileKind::npz || file.kind == FileKind::safetensors) {
    const Record all = file.kind == FileKind::npz ? npz_record(file) : safetensors_record(file);
    // Their names may have slashes.
    if (path.size() > 1) return all.at(path.substr(1));
    return all.variables.size() == 1 ? all.at(all.variables[0]) : all;
  }
  if (!is_mat5(file)) refuse_kind(file);
  Record record = mat5_record(file);
  for (const std::string& link : split(path, '/')) {
    if (!link.empty()) record = record.at(link);
  }
  return record;
}

MatrixSource record_matrix(const Record& record, bool transpose) {
  const Record array = record.variables.size() == 1 ? record.at(record.variables[0]) : record;
  if (!array.matrix) {
    throw InputError(array.name, " is not one matrix of real numbers: ", array.contents_or_shape(),
                     "; name one as FILE:/variable");
  }
  return array.matrix(transpose);
}

Record array_record(const std::string& name, const Shape& shape,
                    const std::function<MatrixSource(bool)>& matrix, int threads) {
  return {.name = name,
          .shape = shape,
          .numbers = [=] { return as_doubles(matrix(false), threads); },
          .row_text = row_from_zero,
          .matrix = matrix};
}

Record variables_record(const std::string& file, const std::vector<std::string>& names,
                        const std::function<Record(const std::string&)>& member) {
  Record record{.name = file, .row_text = row_from_zero, .variables = names};
  record.contents = [names] {
    constexpr Index kMostListed = 12;
    const Index shown = std::min(std::ssize(names), kMostListed);
    return concat("it holds ", counted(std::ssize(names), "array"), shown > 0 ? ": " : "",
                  join(std::vector(names.begin(), names.begin() + shown), ", "),
                  shown < std::ssize(names) ? ", ..." : "");
  };
  record.member_names = [names] { return names; };
  record.member = [names, member](const std::string& name) -> std::optional<Record> {
    if (std::ranges::find(names, name) == names.end()) return std::nullopt;
    Record found = member(name);
    found.title = name;
    return found;
  };
  return record;
}

std::string row_from_zero(Index row) { return concat("row ", row, " (from 0)"); }
std::string row_from_one(Index row) { return concat("row ", row + 1, " (from 1)"); }

Numbers from_column_major(const Numbers& values, const Shape& shape) {
  Numbers turned(values.size());
  for (Index stored = 0; stored < std::ssize(values); ++stored) {
    Index rest = stored;
    Index place = 0;
    for (const Index length : shape) {
      place = place * length + rest % length;
      rest /= length;
    }
    turned[place] = values[stored];
  }
  return turned;
}

Numbers as_doubles(ScalarType type, const void* values, Index count) {
  Numbers doubles(count);
  for (Index i = 0; i < count; ++i) {
    doubles[i] = static_cast<double>(value_at(type, static_cast<const std::uint8_t*>(values), i));
  }
  return doubles;
}

Numbers as_doubles(const MatrixSource& matrix, int threads) {
  const auto widen = [&](Index /*row*/, const std::uint8_t* in, std::uint8_t* out) {
    for (Index i = 0; i < matrix.columns; ++i) {
      reinterpret_cast<double*>(out)[i] = static_cast<double>(value_at(matrix.type, in, i));
    }
  };
  Numbers doubles(matrix.rows.rows * matrix.columns);
  read_rows(matrix.type == ScalarType::float64
                ? matrix.rows
                : converted(matrix.rows, matrix.columns * kBytesOf<double>, widen),
            {0, matrix.rows.rows}, reinterpret_cast<std::uint8_t*>(doubles.data()), threads);
  return doubles;
}

}  // namespace gpudist::io
