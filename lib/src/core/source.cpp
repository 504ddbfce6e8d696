#include "gpudist/source.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/scalars.hpp"
#include "gpudist/result.hpp"

namespace gpudist {
namespace {

bool is_folder(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::is_directory(name, ignored);
}

bool is_file(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::exists(name, ignored) && !is_folder(name);
}

}  // namespace

Index Array::columns() const {
  return std::accumulate(shape.begin() + (shape.empty() ? 0 : 1), shape.end(), Index{1},
                         std::multiplies());
}

double Array::at(Index row, Index column) const {
  if (row < 0 || row >= rows() || column < 0 || column >= columns() || is_on_device) {
    throw InputError(name, " has no value at ", row, ", ", column, " in host memory");
  }
  return static_cast<double>(
      value_at(type, static_cast<const std::uint8_t*>(data), row * columns() + column));
}

Array Block::operator[](std::string_view name) const {
  const auto found = std::ranges::find(datasets, name, &Array::name);
  return found != datasets.end() ? *found : Array{std::string(name)};
}

Source Source::parse(const std::string& text) {
  if (is_file(text)) return {text, ""};
  for (std::size_t colon = text.find(":/"); colon != std::string::npos;
       colon = text.find(":/", colon + 1)) {
    const std::string file = text.substr(0, colon);
    if (is_file(file) || !is_folder(file + ":")) return {file, text.substr(colon + 1)};
  }
  return {text, ""};
}

std::string Source::text() const {
  if (arrays.empty()) return path.empty() ? file : file + ":" + path;
  return arrays.size() == 1 && !arrays[0].name.empty() ? arrays[0].name : "the input in memory";
}

Source open(const std::string& text, InputPolicy policy, TableChoice table) {
  Source source = Source::parse(text);
  source.policy = std::move(policy);
  source.table = std::move(table);
  return source;
}

}  // namespace gpudist
