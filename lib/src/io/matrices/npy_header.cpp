#include "io/matrices/npy_header.hpp"

#include <bit>
#include <cstring>
#include <optional>
#include <string_view>

#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kSignature = "\x93NUMPY";

[[noreturn]] void refuse_header(const std::string& file) {
  throw InputError(file, " has a cut or damaged .npy header; copy or write the file again");
}

/// The text behind `'key':` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view key, std::string_view header, const std::string& file) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse_header(file);
  return trimmed(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text, const std::string& file) {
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
ScalarType parse_type(std::string_view text, const std::string& file) {
  const std::string_view code = text.substr(0, text.find_first_of(",}"));
  for (int index = 0; index <= static_cast<int>(ScalarType::float64); ++index) {
    const auto type = static_cast<ScalarType>(index);
    if (code.size() == 5 && code[2] == name(type)[0] && code[3] == '0' + bytes_of(type)) {
      return type;
    }
  }
  throw InputError(file, " holds ", code.starts_with('[') ? "records" : "the NumPy type ",
                   code.starts_with('[') ? "" : code,
                   ", not plain numbers; save an array of integers, floats or booleans");
}

}  // namespace

NpyHeader parse_npy_header(const std::string& name, Index size,
                           const std::function<std::string(Index count)>& head) {
  constexpr Index kLengthAt = 8;
  const std::string start = head(kLengthAt + 4);
  const int version = std::ssize(start) < kLengthAt + 4 ? 0 : start[kSignature.size()];
  if (!start.starts_with(kSignature) || version < 1 || version > 3) refuse_header(name);
  const Index length_bytes = version == 1 ? 2 : 4;
  Index length = 0;
  std::memcpy(&length, &start[kLengthAt], length_bytes);
  const Index data_at = kLengthAt + length_bytes + length;
  if (data_at > size || length > kMostNpyHeaderBytes) refuse_header(name);
  const std::string header = head(data_at).substr(data_at - length);

  const std::string_view type = value_of("descr", header, name);
  NpyHeader array{.type = parse_type(type, name),
                  .shape = parse_shape(value_of("shape", header, name), name),
                  .is_column_major = value_of("fortran_order", header, name).starts_with("True"),
                  .is_big_endian = type[1] == '>',
                  .data_offset = data_at};
  array.data_end = data_at + element_count(array.shape, name) * bytes_of(array.type);
  if (array.data_end > size) {
    throw InputError(name, " is cut short: it has ", size, " of ", array.data_end,
                     " bytes; copy or write the file again");
  }
  return array;
}

NpyHeader read_npy_header(const InputFile& file) {
  NpyHeader array =
      parse_npy_header(file.name, file.size, [&](Index count) { return file.bytes(0, count); });
  const Index end = array.data_end;
  if (file.bytes(end, std::ssize(kSignature)) == kSignature) {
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
