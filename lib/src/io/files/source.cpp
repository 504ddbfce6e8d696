#include "gpudist/source.hpp"

#include <filesystem>

namespace gpudist::io {
namespace {

bool is_file(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::exists(name, ignored) && !std::filesystem::is_directory(name, ignored);
}

bool is_folder(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::is_directory(name, ignored);
}

}  // namespace

Source Source::parse(const std::string& text) {
  if (is_file(text)) return {text, ""};
  for (std::size_t colon = text.find(":/"); colon != std::string::npos;
       colon = text.find(":/", colon + 1)) {
    const std::string file = text.substr(0, colon);
    if (is_file(file) || !is_folder(file + ":")) return {file, text.substr(colon + 1)};
  }
  return {text, ""};
}

}  // namespace gpudist::io
