#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "core/scalars.hpp"
#include "io/records/mat5_structure.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

void store_as(ScalarType type, ExactNumber value, std::uint8_t* out) {
  const auto store = [&](auto number) { std::memcpy(out, &number, bytes_of(type)); };
  if (type == ScalarType::float64) return store(static_cast<double>(value));
  if (type == ScalarType::float32) return store(static_cast<float>(value));
  store(type == ScalarType::boolean ? value != 0 : std::llrint(value));
}

/// Fills `out` with values of `array.type`, in the order in which they are stored.
void read_values(const MatArray& array, Index first, Index count, std::uint8_t* out) {
  const Index size = bytes_of(array.stored_type);
  const bool is_converted = array.type != array.stored_type;
  const Index step = is_converted ? 16 * kKiB : count;
  std::vector<std::uint8_t> block(is_converted ? std::min(step, count) * size : 0);
  for (Index done = 0; done < count; done += step) {
    const Index values = std::min(step, count - done);
    std::uint8_t* stored = is_converted ? block.data() : out;
    array.bytes->read(array.body + (first + done) * size, values * size, stored);
    for (Index i = 0; array.bytes->is_big_endian() && i < values; ++i) {
      std::reverse(stored + i * size, stored + (i + 1) * size);
    }
    for (Index i = 0; is_converted && i < values; ++i) {
      store_as(array.type, value_at(array.stored_type, stored, i),
               out + (done + i) * bytes_of(array.type));
    }
  }
}

void describe_numbers(const MatArray& array, Record& record) {
  const Index size = bytes_of(array.type);
  record.numbers = [array, size, count = record.size()] {
    // The last value vouches for the memory that all will take.
    std::vector<std::uint8_t> bytes(size);
    if (count > 0) read_values(array, count - 1, 1, bytes.data());
    bytes.resize(count * size);
    read_values(array, 0, count, bytes.data());
    return from_column_major(as_doubles(array.type, bytes.data(), count), array.shape);
  };
  if (array.shape.size() != 2) return;
  StoredMatrix transposed{record.name, array.type, {array.shape[1], array.shape[0]}};
  read_from_bytes(transposed, [array, size](Index offset, Index count, std::uint8_t* out) {
    read_values(array, offset / size, count / size, out);
  });
  record.matrix = [transposed](bool transpose) { return as_rows(transposed, !transpose); };
}

/// An array that its cells' or structs' records share.
struct Parent {
  MatArray array;
  std::vector<Index> offsets;
};

Record array_record(const MatArray& array, const std::string& name, const std::string& title);

Record part_record(const Parent& parent, Index part, const std::string& name,
                   const std::string& title) {
  return array_record(part_at(parent.array, parent.offsets[part], name), name, title);
}

using ParentSource = std::function<std::shared_ptr<const Parent>()>;

Record struct_record(const ParentSource& source, Index element, Record record) {
  record.contents = [source] { return "its fields are " + join(source()->array.fields, ", "); };
  record.member_names = [source] { return source()->array.fields; };
  record.member = [source, element, name = record.name](const std::string& field) {
    const std::shared_ptr<const Parent> parent = source();
    const std::vector<std::string>& fields = parent->array.fields;
    const Index index = std::ranges::find(fields, field) - fields.begin();
    if (index == std::ssize(fields)) return std::optional<Record>();
    return std::optional(part_record(*parent, element * std::ssize(fields) + index,
                                     concat(name, ".", field), field));
  };
  return record;
}

std::vector<Record> elements_of(const std::shared_ptr<const Parent>& parent,
                                const std::string& name, Index count) {
  std::vector<Record> elements;
  for (Index index = 0; index < count; ++index) {
    elements.push_back(parent->array.kind == MatArray::Kind::cells
                           ? part_record(*parent, index, concat(name, "{", index + 1, "}"), "")
                           : struct_record([parent] { return parent; }, index,
                                           {.name = concat(name, "(", index + 1, ")")}));
  }
  return elements;
}

Record array_record(const MatArray& array, const std::string& name, const std::string& title) {
  Record record{.name = name, .title = title, .shape = array.shape, .row_text = row_from_one};
  if (array.kind == MatArray::Kind::numbers) {
    describe_numbers(array, record);
  } else if (array.kind == MatArray::Kind::other) {
    record.contents = [text = "it is " + array.description] { return text; };
  } else {
    // Finding the parts inflates the variable, so it waits until one is wanted.
    const ParentSource source = [array, name] {
      return std::make_shared<const Parent>(Parent{array, part_offsets(array, name)});
    };
    const Index count = record.size();
    if (array.kind == MatArray::Kind::structs && count == 1)
      return struct_record(source, 0, record);
    record.elements = [source, name, count] { return elements_of(source(), name, count); };
  }
  return record;
}

}  // namespace

Record mat5_record(const InputFile& file) {
  const auto variables = std::make_shared<const std::vector<MatArray>>(mat_variables(file));
  Record record{.name = file.name, .row_text = row_from_one};
  std::vector<std::string> entries;
  for (const MatArray& variable : *variables) {
    record.variables.push_back(variable.name);
    entries.push_back(variable.name);
    if (!variable.description.empty()) entries.back() += " (" + variable.description + ")";
  }
  record.contents = [entries] {
    return entries.empty() ? "it has no variables" : "its variables are " + join(entries, ", ");
  };
  record.member = [variables, file_name = file.name](const std::string& name) {
    const auto found = std::ranges::find(*variables, name, &MatArray::name);
    if (found == variables->end()) return std::optional<Record>();
    return std::optional(array_record(*found, concat(file_name, ":/", name), name));
  };
  return record;
}

}  // namespace gpudist::io
