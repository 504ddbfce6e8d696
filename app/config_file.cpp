#include "config_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <iterator>
#include <string_view>

#include "gpudist/core/error.hpp"

namespace gpudist::app {
namespace {

std::string place_of(const toml::source_region& source) {
  return concat(*source.path, ", line ", source.begin.line);
}

std::string value_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return shortest_text(real->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "yes" : "no";
  throw InputError(place_of(node.source()), ": no option takes this ", node.type(),
                   "; give text in quotes, a number, true or false");
}

Setting setting_of(std::string_view section, const toml::key& key, const toml::node& node) {
  Setting setting{place_of(node.source()), std::string(section), concat("--", key.str())};
  std::ranges::replace(setting.option, '_', '-');
  setting.boolean = node.value_exact<bool>();
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) setting.values.push_back(value_of(item));
  } else {
    setting.values = {value_of(node)};
  }
  return setting;
}

}  // namespace

std::vector<Setting> read_settings(std::istream& input, const std::string& name) {
  // toml++ seeks in a stream, which a pipe does not allow.
  const std::string text(std::istreambuf_iterator<char>(input), {});
  toml::table root;
  try {
    root = toml::parse(text, name);
  } catch (const toml::parse_error& error) {
    throw InputError(place_of(error.source()), ": ", error.description(),
                     "; a config file is TOML in UTF-8, with lines such as device = \"cpu\"");
  }
  std::vector<Setting> settings;
  for (const auto& [key, node] : root) {
    if (const toml::table* section = node.as_table()) {
      for (const auto& [inner, value] : *section) {
        settings.push_back(setting_of(key.str(), inner, value));
      }
    } else {
      settings.push_back(setting_of("", key, node));
    }
  }
  return settings;
}

}  // namespace gpudist::app
