#include "io/hdf5/hdf5_handle.hpp"

#include <array>
#include <cstdint>

#include "gpudist/core/text.hpp"

namespace gpudist::io::hdf5 {
namespace {

std::optional<ScalarType> integer_type(std::size_t bytes, bool is_signed) {
  if (bytes == 1) return is_signed ? ScalarType::int8 : ScalarType::uint8;
  if (bytes == 2) return is_signed ? ScalarType::int16 : ScalarType::uint16;
  if (bytes == 4) return is_signed ? ScalarType::int32 : ScalarType::uint32;
  if (bytes == 8) return is_signed ? ScalarType::int64 : ScalarType::uint64;
  return std::nullopt;
}

/// h5py's booleans: an enumeration over one byte, of 0 and 1.
bool is_boolean(const Handle& stored) {
  if (H5Tget_size(stored.id()) != 1 || H5Tget_nmembers(stored.id()) != 2) return false;
  std::array<std::uint8_t, 2> values{};
  for (const unsigned member : {0, 1}) H5Tget_member_value(stored.id(), member, &values.at(member));
  return values[0] + values[1] == 1;
}

}  // namespace

std::optional<ScalarType> scalar_type(const Handle& stored) {
  const std::size_t bytes = H5Tget_size(stored.id());
  switch (H5Tget_class(stored.id())) {
    case H5T_ENUM:
      if (is_boolean(stored)) return ScalarType::boolean;
      [[fallthrough]];
    case H5T_INTEGER:
      return integer_type(bytes, H5Tget_sign(stored.id()) == H5T_SGN_2);
    case H5T_BITFIELD:
      return integer_type(bytes, false);
    case H5T_FLOAT:
      // The bias tells IEEE binary16 from bfloat16, which is widened.
      if (bytes == 2 && H5Tget_ebias(stored.id()) == 15) return ScalarType::float16;
      if (bytes <= 4) return ScalarType::float32;
      if (bytes == 8) return ScalarType::float64;
      [[fallthrough]];
    default:
      return std::nullopt;
  }
}

std::string type_name(const Handle& stored) {
  if (const std::optional<ScalarType> type = scalar_type(stored)) return std::string(name(*type));
  // In the order of H5T_class_t.
  constexpr std::array kClasses{"int",        "float",           "time",     "string",
                                "bitfield",   "opaque",          "compound", "reference",
                                "enumerated", "variable-length", "array",    "complex"};
  const auto index = static_cast<std::size_t>(H5Tget_class(stored.id()));
  if (index <= H5T_FLOAT) return concat(kClasses.at(index), 8 * H5Tget_size(stored.id()));
  return index < kClasses.size() ? kClasses.at(index) : "unknown";
}

Handle reading_type(const Handle& stored, ScalarType type) {
  const H5T_class_t kind = H5Tget_class(stored.id());
  if (kind != H5T_ENUM && kind != H5T_BITFIELD) return memory_type(type);
  return Handle(H5Tget_native_type(stored.id(), H5T_DIR_ASCEND));
}

std::vector<std::string> read_strings(const Handle& stored, Index count,
                                      const std::function<void(void* out)>& read) {
  std::vector<std::string> strings;
  if (H5Tis_variable_str(stored.id()) > 0) {
    std::vector<char*> pointers(count);
    read(static_cast<void*>(pointers.data()));
    for (char* pointer : pointers) {
      strings.emplace_back(pointer == nullptr ? "" : pointer);
      H5free_memory(pointer);
    }
    return strings;
  }
  const std::size_t width = H5Tget_size(stored.id());
  const bool has_spaces = H5Tget_strpad(stored.id()) == H5T_STR_SPACEPAD;
  std::string padded(count * width, '\0');
  read(padded.data());
  for (Index index = 0; index < count; ++index) {
    const std::string text = padded.substr(index * width, width);
    strings.push_back(
        text.substr(0, has_spaces ? text.find_last_not_of(' ') + 1 : text.find('\0')));
  }
  return strings;
}

}  // namespace gpudist::io::hdf5
