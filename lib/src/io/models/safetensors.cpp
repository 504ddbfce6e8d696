#include "io/models/safetensors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/scalars.hpp"

namespace gpudist::io {
namespace {

using Json = nlohmann::json;

constexpr Index kLengthBytes = 8;
constexpr Index kMostHeaderBytes = 100'000'000;  // the format's own limit

template <class... Parts>
[[noreturn]] void refuse(const InputFile& file, const Parts&... parts) {
  throw InputError(file.name, " is a damaged safetensors file: ", parts...,
                   "; copy or write the file again");
}

std::optional<ScalarType> scalar_type(const std::string& dtype) {
  // In the order of ScalarType.
  constexpr std::array<std::string_view, 13> kNames{
      "BOOL", "I8", "U8", "I16", "U16", "I32", "U32", "I64", "U64", "F16", "F32", "F64", "BF16"};
  const auto* found = std::ranges::find(kNames, dtype);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<ScalarType>(found - kNames.begin());
}

/// Empty unless `entry[key]` is a list of whole numbers, 0 or more.
std::optional<std::vector<Index>> counts(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return std::nullopt;
  std::vector<Index> values;
  for (const Json& value : *list) {
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() >> 62 != 0) return std::nullopt;
    values.push_back(value.get<Index>());
  }
  return values;
}

SafetensorsEntry read_entry(const InputFile& file, const std::string& name, const Json& entry,
                            Index data_start) {
  const auto dtype = entry.find("dtype");
  const auto shape = counts(entry, "shape");
  const auto offsets = counts(entry, "data_offsets");
  if (dtype == entry.end() || !dtype->is_string()) refuse(file, name, " has no dtype");
  if (!shape) refuse(file, name, " has no valid shape");
  if (!offsets || offsets->size() != 2 || offsets->back() < offsets->front()) {
    refuse(file, name, " has no valid data_offsets");
  }
  if (offsets->back() > file.size - data_start) {
    refuse(file, name, " ends at byte ", offsets->back(), " of the data, which has only ",
           counted(file.size - data_start, "byte"));
  }
  const auto& text = dtype->get_ref<const std::string&>();
  SafetensorsEntry found{name,
                         text,
                         scalar_type(text),
                         *shape,
                         data_start + offsets->front(),
                         offsets->back() - offsets->front()};
  const Index elements = element_count(found.shape, concat(file.name, ": ", name));
  if (found.type && elements * bytes_of(*found.type) != found.bytes) {
    refuse(file, name, " is ", shape_text(found.shape), " ", text, ", which takes ",
           counted(elements * bytes_of(*found.type), "byte"), ", but its offsets span ",
           found.bytes);
  }
  return found;
}

void require_tiling(const InputFile& file, std::vector<SafetensorsEntry> entries,
                    Index data_start) {
  std::ranges::sort(entries, {},
                    [](const auto& entry) { return std::pair(entry.offset, entry.bytes); });
  Index end = data_start;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.offset < end) refuse(file, entry.name, " overlaps another tensor");
    if (entry.offset > end) refuse(file, "no tensor owns the bytes before ", entry.name);
    end += entry.bytes;
  }
  if (end < file.size) refuse(file, "no tensor owns its last ", counted(file.size - end, "byte"));
}

}  // namespace

std::vector<SafetensorsEntry> read_safetensors_header(const InputFile& file) {
  std::array<std::uint8_t, kLengthBytes> start{};
  read_exactly(file.descriptor(), 0, kLengthBytes, start.data(), file.name);
  const auto length = load<std::uint64_t>(start.data());
  if (length > static_cast<std::uint64_t>(std::min(file.size - kLengthBytes, kMostHeaderBytes))) {
    refuse(file, "it has ", counted(file.size, "byte"), " and claims a header of ", length);
  }
  const Index data_start = kLengthBytes + static_cast<Index>(length);
  const Json header =
      Json::parse(file.bytes(kLengthBytes, data_start - kLengthBytes), nullptr, false);
  if (!header.is_object()) refuse(file, "its header is not a JSON object of ", length, " bytes");

  std::vector<SafetensorsEntry> entries;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name != "__metadata__") entries.push_back(read_entry(file, name, entry, data_start));
  }
  require_tiling(file, entries, data_start);
  return entries;
}

}  // namespace gpudist::io
