#include "io/matrices/npy_header.hpp"

#include <bit>
#include <optional>
#include <string_view>

#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void refuse_header(const InputFile& file) {
  throw InputError(file.name, " has a cut or damaged .npy header; copy or write the file again");
}

/// The text behind `'key':` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view key, std::string_view header, const InputFile& file) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse_header(file);
  return trimmed(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text, const InputFile& file) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) refuse_header(file);
  Shape shape;
  for (const std::string& part : split(trimmed(text.substr(1, end - 1)), ',')) {
    std::string_view digits = trimmed(part);
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2's long integers
    const std::optional<Index> length = parse_number<Index>(digits);
    if (!length) refuse_header(file);
    shape.push_back(*length);
  }
  return shape;
}

/// `text` starts like `'<u2'`: byte order, the first letter of the type's name, and its bytes.
ScalarType parse_type(std::string_view text, const InputFile& file) {
  const std::string_view code = text.substr(0, text.find_first_of(",}"));
  for (int index = 0; index <= static_cast<int>(ScalarType::float64); ++index) {
    const auto type = static_cast<ScalarType>(index);
    if (code.size() == 5 && code[2] == name(type)[0] && code[3] == '0' + bytes_of(type)) {
      return type;
    }
  }
  throw InputError(file.name, " holds ", code.starts_with('[') ? "records" : "the NumPy type ",
                   code.starts_with('[') ? "" : code,
                   ", not plain numbers; save an array of integers, floats or booleans");
}

}  // namespace

NpyHeader read_npy_header(const InputFile& file) {
  constexpr Index kVersionAt = 6;
  constexpr Index kLengthAt = 8;
  const std::string start = file.bytes(0, kLengthAt + 4);
  if (std::ssize(start) < kLengthAt + 4 || start[kVersionAt] < 1 || start[kVersionAt] > 3) {
    refuse_header(file);
  }
  const Index length_bytes = start[kVersionAt] == 1 ? 2 : 4;
  Index length = 0;
  read_exactly(file.descriptor(), kLengthAt, length_bytes, &length, file.name);
  const Index data_at = kLengthAt + length_bytes + length;
  if (data_at > file.size || length > kMostNpyHeaderBytes) refuse_header(file);
  const std::string header = file.bytes(data_at - length, length);

  const std::string_view type = value_of("descr", header, file);
  NpyHeader array{.type = parse_type(type, file),
                  .shape = parse_shape(value_of("shape", header, file), file),
                  .is_column_major = value_of("fortran_order", header, file).starts_with("True"),
                  .is_big_endian = type[1] == '>',
                  .data_offset = data_at};
  const Index end = data_at + element_count(array.shape, file.name) * bytes_of(array.type);
  if (end > file.size) {
    throw InputError(file.name, " is cut short: it has ", file.size, " of ", end,
                     " bytes; copy or write the file again");
  }
  if (end < file.size && file.bytes(end, kVersionAt) == start.substr(0, kVersionAt)) {
    throw InputError(file.name, " holds several arrays, saved one after another; join them with ",
                     "numpy.concatenate, or save each to a file of its own");
  }
  if (end < file.size) {
    throw InputError(file.name, " has ", counted(file.size - end, "byte"), " after its array of ",
                     shape_text(array.shape), "; write the file again, with all rows in one array");
  }
  return array;
}

}  // namespace gpudist::io
