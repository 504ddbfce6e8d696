#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace gpudist {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// The number that the whole of `text` spells, with an optional plus sign; empty if it is none.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The shortest text that reads back to the same bits.
std::string shortest_text(double value);

/// "1 row", "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

/// "1.5 GiB".
std::string size_text(std::int64_t bytes);

/// The system's words for an errno value.
std::string errno_text(int code);

}  // namespace gpudist
