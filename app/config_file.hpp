#pragma once

#include <istream>
#include <optional>
#include <string>
#include <vector>

namespace gpudist::app {

/// One key of a config file.
struct Setting {
  std::string place;    ///< "job.toml, line 3"
  std::string section;  ///< empty before the first section
  std::string option;   ///< "--max-distance"
  /// As they would be typed on the command line; a boolean is yes or no.
  std::vector<std::string> values;
  std::optional<bool> boolean;
};

/// Reads TOML. `name` is for messages.
std::vector<Setting> read_settings(std::istream& input, const std::string& name);

}  // namespace gpudist::app
